"""The running process: its cores, memory, signals and progress, and TensorFlow."""
