"""What a line says of its preparation: the axis, the taper, the shoulder and the room around it."""
