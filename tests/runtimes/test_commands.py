import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mapmill_common.commands import find_script_index, quote_word, split_command


@pytest.mark.parametrize(
    ("command", "script"),
    [
        ("mapper.py 3", "mapper.py"),
        ("./count", "./count"),
        ("grep error.log", "grep"),
        ("/usr/local/hadoop/mapper.py", "/usr/local/hadoop/mapper.py"),
        ("python3 -u x.py side.txt", "x.py"),
        ("/usr/bin/python2.7 -W ignore x.py", "x.py"),
        (r"C:\Python27\python.exe x.py", "x.py"),
        ("env/bin/python x.py", "x.py"),
        ("/usr/bin/env -u B A=1 python x.py", "x.py"),
        ("awk -F, -f x", "x"),
        ("gawk -F , -v n=1 -f x", "x"),
        ("sed -nf x.sed", "x.sed"),
        ("bash -euo pipefail x.sh", "x.sh"),
        ("perl -w -I lib -Mfeature=say x.pl", "x.pl"),
        ("ruby -r json x.rb", "x.rb"),
        ("php -d a=b -f x.php", "x.php"),
        ("Rscript --vanilla x.R", "x.R"),
        ("node --max-old-space-size=99 -r y x.js", "x.js"),
        ("java -Xmx1g -jar x.jar", "x.jar"),
        ("mono --debug X.exe", "X.exe"),
        ("dotnet fsi x.fsx", "x.fsx"),
        ("pwsh -NoProfile -File x.ps1 y.ps1", "x.ps1"),
        ("PowerShell.exe -ExecutionPolicy Bypass -Command ./x.ps1", "./x.ps1"),
        ("cmd /c X.cmd", "X.cmd"),
        ("Wrapper.cmd", "Wrapper.cmd"),
    ],
)
def test_script_is_found_in_command(command, script):
    words = split_command(command)
    assert words[find_script_index(words)] == script


@pytest.mark.parametrize(
    "command",
    [
        "",
        "/bin/cat",
        "/usr/bin/wc x.txt",
        "/usr/bin/env",
        r"c:\windows\system32\sort.exe",
        "python3 /usr/share/x.py",
        "python3",
        "python3 -uc x",
        "python -m x",
        "python -",
        'sh -c "x.sh | cat"',
        "bash -ec x",
        "awk {print} x",
        "awk -f",
        "sed -e p x",
        "perl -lane print x",
        "ruby -ne x",
        "node -e x",
        "java -cp x.jar Main",
        'pwsh -Command "& ./x.ps1"',
        "org.apache.hadoop.mapred.lib.IdentityMapper",
        "Aggregate",
        "NONE",
    ],
)
def test_some_commands_have_no_script(command):
    assert find_script_index(split_command(command)) is None


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["env", "A=1", "-u", "-f", "-", "-c", "python", "awk", "java", "-jar", "x"])))
def test_script_index_is_always_in_range(words):
    assert find_script_index(words) in (None, *range(len(words)))


@settings(derandomize=True)
@given(st.text(min_size=1).filter(lambda word: not ("'" in word and '"' in word)))
def test_quoted_word_round_trips(word):
    assert split_command(f"a {quote_word(word)} b") == ["a", word, "b"]
