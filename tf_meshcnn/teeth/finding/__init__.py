"""Where the jaws and the crowns of a scan are, and which number each crown has."""
