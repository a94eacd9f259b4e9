"""The one model that every format is read into. Nothing here knows protobuf or a file format."""
