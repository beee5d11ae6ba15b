"""CRC-32, ten times as fast as zlib's where ISA-L has a build."""

try:
    from isal.isal_zlib import crc32
except ImportError:
    from zlib import crc32

__all__ = ["crc32"]
