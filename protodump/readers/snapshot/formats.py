"""The light half of the snapshot format."""

from protodump.model.snapshot_format import VERSION_KEY
from protodump.readers.format import Evidence, Format

FORMATS = (
    Format(
        "snapshot",
        "protodump.readers.snapshot.reader:read",
        fits_text=lambda text: text.has_any(VERSION_KEY),
        evidence=Evidence.CERTAIN,
    ),
)
