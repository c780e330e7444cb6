"""The one owner of result folders: what each is, where it lies, and when it may be written."""
