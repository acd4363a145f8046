"""Jobs that run one program once."""

from typing import Any, Literal

from pydantic import Field

from mapmill_common.commands import quote_word, split_command
from mapmill_common.shell import needs_shell, replace_script_paths
from mapmill_jobs.specs.fields import BaseSpec, NonBlank, ScriptCollector, Text, TextList, TextMapping


class ProgramSpec(BaseSpec):
    input: TextList = Field([], description="Files, directories or globs, concatenated on standard input.")
    recursive: bool | None = Field(None, description="Read the subdirectories of an input directory too.")
    files: TextList = Field([], description="Placed in the working directory; `path#name` renames one.")
    archives: TextList = Field([], description="Unpacked in the working directory.")
    env: TextMapping = Field({}, description="Environment variables.")
    timeout_seconds: float | None = Field(
        None, ge=0, le=1e9, description="Fail it if it is silent for this long. Default 600; 0 for never."
    )

    def get_path_fields(self) -> dict[str, list[str]]:
        return {"files": self.files, "archives": self.archives, "input": self.input}


class ShellSpec(ProgramSpec):
    """A command, run once. Its standard output is stored untouched, as `part-00000`."""

    command_fields = ("command",)

    kind: Literal["shell"] = "shell"
    command: NonBlank = Field(description="A script's name, or any line of shell.")
    requirements: TextList = Field([], description="Python packages for the scripts.")

    def collect_scripts(self, collector: ScriptCollector) -> dict[str, Any]:
        if not needs_shell(self.command.strip()):
            return {"command": collector.add_command_script("command", self.command.strip())}

        def add_script(script: str) -> str:
            word = quote_word(script)
            return script if (name := collector.add_command_script("command", word)) == word else split_command(name)[0]

        return {"command": replace_script_paths(self.command, add_script)}


class JavaSpec(ProgramSpec):
    """A Java program, run once. Its standard output is stored untouched, as `part-00000`."""

    command_fields = ("jar",)

    kind: Literal["java"] = "java"
    jar: Text = Field(min_length=1, description="The program's jar. Further jars go in `files`.")
    main_class: Text | None = Field(
        None, pattern=r"^[\w.$]+$", description="Default: the one that the jar's manifest names."
    )
    arguments: TextList = Field([], description="Each reaches `main` as it is.")
    java_options: TextList = Field([], description="For the JVM, such as `-Xmx1g`.")
