from tests.service.support import put_object, submit_job
from tests.support.workbooks import read_workbook


def test_output_is_saved_as_a_workbook_and_replaces_no_file_by_default(cli, sdk_user, tmp_path):
    put_object(sdk_user.http, "in.txt", b"007\t12\n")
    job_id, path = submit_job(sdk_user.http, input="in.txt")["id"], tmp_path / "out.xlsx"
    path.write_text("old")
    cli("output", job_id, "--xlsx", str(path), status=1)
    assert path.read_text() == "old"
    cli("output", job_id, "--xlsx", str(path), "-f")
    assert read_workbook(path.read_bytes()) == [["007", 12]]
