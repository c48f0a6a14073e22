"""A zip archive whose members are compressed in pieces, on threads.

zipfile compresses a member in one thread, and always searches it for repeats, which most of a model's arrays lack.
"""

import zipfile
import zlib
from typing import IO

from weald.threads import share_out

_PIECE = 2**19  # bytes; fixed, so that the file does not depend on the number of threads
_SAMPLE = 2**14  # bytes of a piece that show whether it has repeats
_WORTH_A_SEARCH = 0.9  # the size with repeats found, over that without
_RAW_DEFLATE = -zlib.MAX_WBITS
_LONGEST_BLOCKS = 9  # zlib's memLevel
_UNIX = 3


def add_member(archive: zipfile.ZipFile, stream: IO[bytes], name: str, content: bytes, n_threads: int) -> None:
    """Add a deflated member to an archive that writes to `stream`. It is undated, so one model is always one file."""
    member = zipfile.ZipInfo(name)
    member.create_system = _UNIX  # on Windows too
    is_huge = 2 * len(content) > zipfile.ZIP64_LIMIT
    with archive.open(member, "w", force_zip64=is_huge) as stored:
        stored.writelines(_deflated(content, n_threads))
    # zipfile took those bytes for the content itself, so its header is written again.
    member.compress_type = zipfile.ZIP_DEFLATED
    member.file_size = len(content)
    member.CRC = zlib.crc32(content)
    end = stream.tell()
    stream.seek(member.header_offset)
    stream.write(member.FileHeader(is_huge))
    stream.seek(end)


def _deflated(content: bytes, n_threads: int) -> list[bytes]:
    """Compress the content into parts that make one deflate stream."""
    pieces = [memoryview(content)[start : start + _PIECE] for start in range(0, len(content), _PIECE)]
    parts = [b""] * len(pieces)

    def deflate(index: int) -> None:
        parts[index] = _blocks(pieces[index], _strategy_for(pieces[index]))

    share_out(deflate, range(len(pieces)), n_threads)
    return [*parts, zlib.compress(b"", wbits=_RAW_DEFLATE)]  # an empty last block ends the stream


def _strategy_for(piece: memoryview) -> int:
    """Choose how to compress a piece. Huffman codes alone take half the time, and do better where nothing repeats."""
    sample = piece[-_SAMPLE:]
    searched = len(_blocks(sample, zlib.Z_DEFAULT_STRATEGY))
    coded = len(_blocks(sample, zlib.Z_HUFFMAN_ONLY))
    return zlib.Z_DEFAULT_STRATEGY if searched < _WORTH_A_SEARCH * coded else zlib.Z_HUFFMAN_ONLY


def _blocks(piece: memoryview, strategy: int) -> bytes:
    """Deflate blocks that end on a whole byte, so that those of another piece can follow."""
    compressor = zlib.compressobj(zlib.Z_BEST_SPEED, zlib.DEFLATED, _RAW_DEFLATE, _LONGEST_BLOCKS, strategy)
    return compressor.compress(piece) + compressor.flush(zlib.Z_SYNC_FLUSH)
