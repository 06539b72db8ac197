"""Prints the total of several JUnit reports as "N passed, N failed"."""
import sys
from xml.etree import ElementTree


def count(key):
    return sum(int(suite.get(key)) for path in sys.argv[1:]
               for suite in ElementTree.parse(path).iter("testsuite"))


failed, skipped = count("failures") + count("errors"), count("skipped")
print(f"{count('tests') - failed - skipped} passed, {failed} failed"
      + (f", {skipped} skipped" if skipped else ""))
