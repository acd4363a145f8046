"""Lists the public and stored names of a running service and its source tree, each as `SURFACE NAME`."""

import hashlib
import json
import re
import subprocess

from playwright.sync_api import sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from tests.browser.support import launch_chromium
from tests.compatibility import python_names
from tests.compatibility.snapshots import connect_database
from tests.support.powershell import build_pwsh_command, quote_literal
from tests.support.service import MAPMILL

POWERSHELL_SCRIPT = """
foreach ($command in Get-Command -Module Mapmill) {
    $command.Name
    foreach ($parameter in $command.Parameters.Values) {
        if ($parameter.Name -notin [Management.Automation.Cmdlet]::CommonParameters) {
            foreach ($name in @($parameter.Name) + $parameter.Aliases) { "$($command.Name) -$name" }
        }
    }
}
"""
# The console's own globals are those that are not native functions, and the plain objects that hold them.
CONSOLE_SCRIPT = """
print("NAMES", Object.getOwnPropertyNames(globalThis).flatMap((name) => {
  const isOwn = (value) => typeof value === "function" && !String(value).includes("[native code]");
  const value = globalThis[name];
  if (isOwn(value)) return [name];
  const members = value?.constructor === Object ? Object.keys(value) : [];
  return members.filter((key) => isOwn(value[key])).map((key) => `${name}.${key}`);
}).concat(Object.getOwnPropertyNames(Object.getPrototypeOf(from("x"))).map((key) => `from().${key}`)).join(" "))
"""


def list_rest_names(service, source_root):
    document = service.http.get("/openapi.json").raise_for_status().json()
    yield from (f"problem {name}" for name in re.findall(r"urn:mapmill:problem:[\w-]+", json.dumps(document)))
    schemas = document["components"]["schemas"]
    for name, schema in schemas.items():
        yield f"schema {name}"
        # A nested schema is listed under its own name.
        paths = python_names.list_field_paths(schema, dict.fromkeys(schemas, {}))  # noqa: RUF024
        yield from (f"schema {name} {path}" for path in paths)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"route {method.upper()} {path}"
            yield f"{route} is {operation['operationId']}"
            yield from (f"{route} {item['in']} {item['name']}" for item in operation.get("parameters", ()))
            yield from (f"{route} status {code}" for code in operation["responses"] if code < "400")
    for family in text_string_to_metric_families(service.http.get("/metrics").text):
        if family.name.startswith("mapmill"):
            yield f"metric {family.name} {family.type}"
            yield from (f"metric {family.name} label {label}" for sample in family.samples for label in sample.labels)


def list_storage_names(service, source_root):
    with connect_database(service.home, None) as connection:
        query = "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        yield from (f"column {table}.{column} {kind}" for table, column, kind in connection.execute(query))
    for path in (source_root / "jobs").rglob("versions/[0-9]*.py"):
        yield f"migration {path.name} {hashlib.sha256(path.read_text(encoding='utf-8').encode()).hexdigest()}"
    yield from (f"store {path.name}" for path in (service.home / "store").glob(".mapmill-*"))
    # Another test keeps this page equal to the code.
    page = (source_root / "docs/settings.md").read_text(encoding="utf-8")
    yield from (f"setting {name}" for name in re.findall(r"^\| `(MAPMILL_\w+)`", page, re.MULTILINE))


def list_python_names(service, source_root):
    directory = service.home.with_name("client")
    directory.mkdir(exist_ok=True)
    env = service.env | {"MAPMILL_TOKEN": service.create_user().token}
    (directory / "line.txt").unlink(missing_ok=True)
    command = [MAPMILL[0], python_names.__file__]
    return subprocess.check_output(command, env=env, cwd=directory, text=True).splitlines()


def list_powershell_names(service, source_root):
    script = f"Import-Module {quote_literal(source_root / 'clients/powershell/Mapmill')}\n{POWERSHELL_SCRIPT}"
    lines = subprocess.check_output(build_pwsh_command("-Command", script), text=True).splitlines()
    return [f"powershell {line}" for line in lines]


def list_console_names(service, source_root):
    with sync_playwright() as playwright, launch_chromium(playwright) as browser:
        page = browser.new_page(base_url=service.url)
        page.request.post("/login", form={"token": service.token}, max_redirects=0)
        page.goto("/console")
        texts = []
        for command, expected_text in (("#help", "#mkdir"), (" ".join(CONSOLE_SCRIPT.split()), "from().select")):
            page.get_by_label("Console").fill(command)
            page.get_by_label("Console").press("Enter")
            page.get_by_text(expected_text).wait_for()
            texts.append(page.locator(".command").last.inner_text())
    names = re.findall(r"^#\w+", texts[0], re.MULTILINE) + texts[1].rpartition("NAMES ")[2].split()
    return [f"console {name}" for name in names]


# Each function, with the surfaces that it lists.
COLLECTORS = {
    list_rest_names: ("problem", "schema", "route", "metric"),
    list_storage_names: ("column", "migration", "store", "setting"),
    list_python_names: ("cli", "sdk", "stored"),
    list_powershell_names: ("powershell",),
    list_console_names: ("console",),
}
