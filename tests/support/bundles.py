"""What `diag --bundle` has written, as Python's tarfile reads it."""
import re
import struct
import tarfile

ALWAYS = {"verdict.txt", "verdict.json", "command.txt", "counters.json", "host.json",
          "contents.txt"}
TRACE = {"trace.txt", "trace.json", "trace.svg"}


def read(path):
    """The files by their names. They share one directory, and contents.txt lists just those."""
    with tarfile.open(path, "r:gz") as archive:
        assert all(member.isfile() for member in archive)
        assert len({member.name.split("/")[0] for member in archive}) == 1
        files = {member.name.split("/", 1)[1]: archive.extractfile(member).read()
                 for member in archive}
    listed = re.findall(r"^(\w+\.\w+)  ", files["contents.txt"].decode(), re.MULTILINE)
    assert sorted(listed) == sorted(files)
    return files


def lacks(files):
    """The sentences about the missing parts."""
    return " ".join(files["contents.txt"].decode().split("This list.")[1].split())


def frames(files):
    """Pairs of the bytes that were kept, and the length on the wire."""
    data, at = files["frames.pcap"], 24
    while at < len(data):
        kept, length = struct.unpack_from("=II", data, at + 8)
        yield data[at + 16:at + 16 + kept], length
        at += 16 + kept
