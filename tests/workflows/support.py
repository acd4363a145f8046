import secrets

from tests.support.waiting import wait_until


def build_shell_spec(command, **fields):
    return {"kind": "shell", "command": command, **fields}


def get_step_states(job):
    return {step.name: step.state for step in job.steps}


def get_steps_by_name(job):
    return {step.name: step for step in job.steps}


class WorkflowHarness:
    """Runs workflows as one new user, whose home contains in.txt."""

    def __init__(self, deployment):
        self.deployment, self.backend = deployment, deployment.backend
        self.user = deployment.create_user(f"u{secrets.token_hex(4)}")
        self.paths = deployment.backend.get_paths(self.user)

    def write_file(self, path, data):
        self.deployment.store.put(self.paths.to_key(path), [data if isinstance(data, bytes) else data.encode()])

    def read_files(self, directory=""):
        return self.deployment.read_files("/" + self.paths.to_key(directory))

    def submit_workflow(self, steps, *uploads, **fields):
        return self.backend.job_service.submit_job(self.user, {"kind": "workflow", "steps": steps, **fields}, uploads)

    def run_workflow(self, steps, *uploads, expected_state="succeeded", **fields):
        return self.wait_for_job(self.submit_workflow(steps, *uploads, **fields), expected_state)

    def run_job(self, fields, *uploads, expected_state="succeeded"):
        return self.wait_for_job(self.backend.job_service.submit_job(self.user, fields, uploads), expected_state)

    def rerun_job(self, job, expected_state="succeeded", **changes):
        return self.wait_for_job(self.backend.job_service.rerun_job(self.user, job.id, changes), expected_state)

    def wait_for_job(self, job, state="succeeded"):
        self.deployment.wait_for_job(job, state)
        return self.get_job(job)

    def get_job(self, job):
        return self.backend.jobs.get_job(self.user, job.id)

    def wait_for_step(self, job, step, state):
        return wait_until(
            lambda: (current_step := get_steps_by_name(self.get_job(job))[step]).state == state and current_step
        )

    def list_child_jobs(self, job):
        return self.backend.jobs.list_jobs(self.user, parent=job.id).items[::-1]

    def read_output(self, job):
        return self.deployment.read_output(job)
