import os
import re
import subprocess

from tests.support.service import MAPMILL

PEOPLE = "CREATE TABLE people (name STRING, age INT) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',';"


def test_script_uploads_local_files_and_prints_only_rows(cli, workdir):
    (workdir / "people.csv").write_text("ann,31\nbob,25\n")
    (workdir / "shout.py").write_text("import sys\nprint(sys.stdin.read().upper(), end='')\n")
    (workdir / "report.hql").write_text(f"""{PEOPLE}
        LOAD DATA LOCAL INPATH '${{hivevar:table}}.csv' INTO TABLE people;
        ADD FILE shout.py; SET mapred.reduce.tasks=4;
        SELECT TRANSFORM (name) USING 'shout.py' AS loud FROM people WHERE age > ${{hiveconf:age}};""")
    result = cli("hive", "-f", "report.hql", "--hivevar", "table=people", "--hiveconf", "age=30")
    assert result.stdout == "ANN\n"
    assert "mapred.reduce.tasks has no effect" in result.stderr
    assert cli("hive", "-e", "SET hive.cli.print.header=true; SELECT max(age) AS a FROM people").stdout == "a\n31\n"
    assert "Line 1, column 8" in cli("hive", "-e", "SELECT nmae FROM people", status=1).stderr


def test_prompt_keeps_variables_after_error(cli, workdir):
    keystrokes = "SET hivevar:n=20;\nSELECT nothing;\nSELECT 'a;\nb', ${n}\n  + 22; -- sum\nquit;\n"
    master_fd, terminal_fd = os.openpty()
    os.write(master_fd, keystrokes.encode())
    env = cli.env | {"XDG_STATE_HOME": str(workdir / "state"), "HOME": str(workdir)}
    result = subprocess.run([*MAPMILL, "hive"], stdin=terminal_fd, env=env, capture_output=True, text=True)
    os.close(master_fd)
    os.close(terminal_fd)
    assert (result.returncode, re.sub(r"(hive|    )> ", "", result.stdout)) == (0, "a;\nb\t42\n")
    assert "Line 1, column 8: There is no column 'nothing'" in result.stderr


def test_prompt_history_persists_across_sessions(cli, workdir):
    env = cli.env | {"XDG_STATE_HOME": str(workdir / "state"), "HOME": str(workdir), "TERM": "xterm"}

    def run_session(keys):
        master_fd, terminal_fd = os.openpty()
        with subprocess.Popen([*MAPMILL, "hive"], stdin=terminal_fd, stdout=terminal_fd, stderr=terminal_fd, env=env):
            output = b""
            for prompt_count, keystrokes in enumerate([keys, b"\x04"], 1):
                while output.count(b"hive> ") < prompt_count:
                    output += os.read(master_fd, 4096)
                os.write(master_fd, keystrokes)
        os.close(master_fd)
        os.close(terminal_fd)
        return output

    run_session(b"SELECT 6 * 7;\n")
    up_arrow = b"\x1b[A"
    assert b"42\r\n" in run_session(up_arrow + b"\n")


def test_script_file_is_positional_argument_and_not_a_job_spec(cli, workdir):
    (workdir / "one.hql").write_text("SELECT 1")
    assert cli("hive", "one.hql").stdout == "1\n"
    assert "mapmill hive -f one.hql" in cli("submit", "one.hql", status=1).stderr
