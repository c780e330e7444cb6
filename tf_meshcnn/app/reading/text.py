"""Bytes to text, for files that people and other programs saved."""

# What Excel and Notepad write in the West, Japan and China. Further code pages would be confused with these in a
# file that has only a few letters beyond ASCII.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp932", "gb18030")


def decode_text(data: bytes) -> str:
    if data.isascii() and b"\0" not in data:  # UTF-16 can be ASCII too, but for its zeros
        return data.decode()
    import chardet  # it takes a tenth of a second to start, which binary files need not pay

    found = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) + 1)
    return data.decode(found["encoding"] or "utf-8", "replace")
