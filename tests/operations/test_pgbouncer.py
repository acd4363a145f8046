from concurrent.futures import ThreadPoolExecutor

from tests.service.support import submit_job
from tests.support.pgbouncer import run_pgbouncer
from tests.support.service import Service


def test_service_runs_jobs_through_pgbouncer_in_transaction_mode(tmp_path, postgres):
    with run_pgbouncer(postgres) as url, Service(tmp_path / "home", {"MAPMILL_DATABASE_URL": url}) as service:
        # psycopg would prepare a statement at its sixth execution.
        with ThreadPoolExecutor(4) as pool:
            statuses = set(pool.map(lambda _: service.http.get("/me").status_code, range(60)))
        assert statuses == {200}
        job = submit_job(service.http, output="/shared/out")
        assert service.http.get(f"/jobs/{job['id']}/output").text == "a\t1\n"
        assert service.http.get("/health?ready=true").status_code == 200
    assert '"level": "error"' not in service.log.read_text()
