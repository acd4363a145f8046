"""Prints the document: `python -m mapmill_service.openapi > openapi.yaml`."""

import json

import yaml

from mapmill_service.openapi.document import build_openapi_document

print("# Written by `python -m mapmill_service.openapi`. Change the routes, not this file.")
# The JSON round trip removes shared references, which YAML would write as aliases.
print(yaml.safe_dump(json.loads(json.dumps(build_openapi_document())), sort_keys=False, width=110), end="")
