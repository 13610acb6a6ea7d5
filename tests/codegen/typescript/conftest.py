import json
import subprocess

import pytest
from support.corpus import ROOT

from statebound.codegen import generate

TSC = ROOT / "node_modules" / "typescript" / "bin" / "tsc"


@pytest.fixture(scope="session")
def run_tsc():
    assert TSC.exists(), "Run `npm install` first."

    def run_compiler(directory, *args):
        command = ["node", TSC, "--strict", "--pretty", "false", *args]
        return subprocess.run(command, cwd=directory, capture_output=True, text=True).stdout

    return run_compiler


@pytest.fixture(scope="session")
def compile_module(run_tsc, tmp_path_factory):
    """Compile a machine. The result runs JavaScript that sees `m`, `assert` and `given`."""

    def build_module(machine):
        directory = tmp_path_factory.mktemp("typescript")
        text = generate([machine], ["typescript"])[f"{machine.spec.name}.ts"]
        (directory / "m.mts").write_text(text, encoding="utf-8")
        assert run_tsc(directory, "m.mts") == ""

        def run_script(code, given=None):
            (directory / "script.mjs").write_text(
                'import assert from "node:assert/strict"; import * as m from "./m.mjs";'
                f"const given = JSON.parse({json.dumps(json.dumps(given))});"
                "const refusal = (call) => { try { call(); } catch (error) {"
                " if (!(error instanceof m.Refused)) throw error;"
                " return `${error.code}: ${error.message}`; } };"
                f"console.log(JSON.stringify(await (async () => {{ {code} }})() ?? null));",
                encoding="utf-8",
            )
            done = subprocess.run(["node", "script.mjs"], cwd=directory, capture_output=True)
            assert done.returncode == 0, done.stderr.decode()[-3000:]
            return json.loads(done.stdout)

        return run_script

    return build_module
