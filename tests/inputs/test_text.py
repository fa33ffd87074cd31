"""Text files as Windows, spreadsheets and editors save them."""

import pytest

from veduta_schemas.errors import InputError
from veduta_workers.io.text import read_text

TEXT = "path,class\ncafé.stl,crème\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_text_is_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    (tmp_path / "a.csv").write_text(TEXT, encoding, newline=line_end)
    assert read_text(tmp_path / "a.csv") == TEXT


def test_a_legacy_code_page_and_a_missing_file_are_named(tmp_path):
    (tmp_path / "a.csv").write_text(TEXT, "cp1252")
    with pytest.raises(InputError, match=r"a\.csv: line 2 is not UTF-8"):
        read_text(tmp_path / "a.csv")
    with pytest.raises(InputError, match=r"b\.csv: No such file"):
        read_text(tmp_path / "b.csv")
