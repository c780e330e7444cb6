"""What a line says of its preparation: the taper, the shoulder and the room around it."""
