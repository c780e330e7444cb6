"""Triangle meshes: reading, cleaning, simplifying and measuring. Imports no TensorFlow."""
