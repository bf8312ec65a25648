"""What `verify` quotes of a file."""

from orchestrator.audit.excerpts import excerpt

LONG = "".join(f"this is line {number}\n" for number in range(1, 501))


def test_a_long_file_is_quoted_around_each_change_and_each_finding_with_its_line_numbers():
    quoted = excerpt(LONG, "@@ -100 +100,2 @@\n-old\n+new\n@@ -300,4 +301,0 @@ def f():\n", [400])
    numbers = {int(line.split("\t")[0]) for line in quoted.splitlines() if "\t" in line}

    assert {90, 101, 110, 301, 400} <= numbers
    assert not {1, 200, 500} & numbers
    assert "101\tthis is line 101" in quoted
    assert quoted.count("[…]") == 4


def test_a_file_that_is_short_or_unchanged_or_all_new_is_quoted_whole():
    assert excerpt(LONG[:2000], "@@ -1 +1 @@\n", []) == LONG[:2000]
    assert excerpt(LONG, "", [400]) == LONG
    assert excerpt(LONG, "@@ -0,0 +1,500 @@\n", []) == LONG
