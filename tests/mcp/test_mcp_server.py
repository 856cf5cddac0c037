"""`landrace mcp`, with the official SDK as its client."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

LANDRACE = Path(os.environ.get("LANDRACE_BIN", "build/bin")).resolve() / "landrace"
KERNEL = """/* landrace
params:
  BLOCK: [64, 32]
launch:
  - {kernel: twice, grid: [n / BLOCK], block: [BLOCK], args: [x, y]}
*/
__kernel void twice(__global const float* x, __global float* y) {
  const int i = get_global_id(0);
  y[i] = %s;
}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "twice.yaml").write_text(
        "name: twice\ndims: {n: 4096}\ninputs: {x: 'f32[n]'}\ncompute: y = 2 * x\noutputs: [y]\n"
    )
    return tmp_path


async def agent_session(folder):
    server = StdioServerParameters(
        command=str(LANDRACE),
        args=["mcp", "--target", "opencl", "--knowledge", "kb"],
        cwd=folder,
        env=dict(os.environ),
    )
    async with Client(server) as client:
        task = {"task": "twice.yaml", "set": {"n": 1024}}

        async def call(tool, fails=False, **arguments):
            result = await client.call_tool(tool, arguments)
            assert result.is_error == fails, result.content
            return result.structured_content or result.content[0].text

        tools = {tool.name for tool in (await client.list_tools()).tools}
        assert tools >= {"get_brief", "check_kernel", "submit_kernel", "query_knowledge"}
        brief = await call("get_brief", **task)
        assert "/* landrace" in brief
        assert "1024" in brief

        wrong = await call("check_kernel", source=KERNEL % "3 * x[i]", **task)
        assert wrong["verdict"] == "wrong"
        misnamed = KERNEL.replace("[x, y]", "[x, z]") % "0"
        assert "kernel.cl:5" in await call("submit_kernel", fails=True, source=misnamed, **task)
        assert not (folder / "runs").exists()

        right = KERNEL % "x[i] + x[i]"
        first = await call("submit_kernel", source=right, idea="--add; $(twice)", **task)
        assert (first["id"], first["verdict"]) == (2, "correct")
        again = await call("submit_kernel", source=right, tune=5, **task)
        assert (again["run"], again["id"]) == (first["run"], 2)
        other = await call(
            "submit_kernel", fails=True, source=right, task="twice.yaml", run=first["run"]
        )
        assert "none of the tasks" in other

        shown = await call("show_run", candidates=True)
        candidates = [(c["emitter"], c["verdict"]) for c in shown["tasks"][0]["candidates"]]
        assert candidates[1:] == [("agent", "correct"), ("tune", "correct")]
        assert "$(twice)" in await call("get_brief", **task)
        assert (await call("query_knowledge", text="--banana bread"))["insights"] == []
        return first["run"]


def test_an_agent_goes_from_a_brief_to_a_run_that_can_be_resumed(folder):
    run = asyncio.run(asyncio.wait_for(agent_session(folder), 500))
    words = [LANDRACE, "resume", run, "--evals", "4", "--no-early-stop", "--json"]
    report = json.loads(subprocess.check_output(words, cwd=folder))
    assert report["tasks"][0]["evaluations"] == 4


def test_bad_messages_get_errors_and_nothing_else_is_printed(folder):
    def call(number, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        return json.dumps({"id": number, "method": "tools/call", "params": params})

    lines = [
        "not JSON",
        "[" * 100_000 + "]" * 100_000,
        '{"id": 1, "method": "initialize", "params": {"protocolVersion": "2024-11-05"}}',
        '{"method": "notifications/initialized"}',
        '{"id": 2, "method": "resources/list"}',
        call(3, "no_such_tool"),
        call(4, "get_brief", tsak="twice.yaml"),
        call(5, "get_brief", task="missing.yaml"),
        call(6, "check_kernel", task="twice.yaml", set={"n": "x"}),
        call(7, "check_kernel", task="twice.yaml", source=KERNEL % "0"),
        '{"method": "notifications/cancelled", "params": {"requestId": 7}}',
        '{"id": "last", "method": "ping"}',
    ]
    out = subprocess.check_output(
        [LANDRACE, "mcp", "--knowledge", "none"], input="\n".join(lines), cwd=folder, text=True
    )
    replies = [json.loads(line) for line in out.splitlines()]
    errors = [(reply["id"], reply["error"]["code"]) for reply in replies if "error" in reply]
    assert errors == [(None, -32700), (None, -32700), (2, -32601), (3, -32602)]
    results = {reply["id"]: reply["result"] for reply in replies if "result" in reply}
    assert set(results) == {1, 4, 5, 6, "last"}
    assert results[1]["protocolVersion"] == "2024-11-05"
    for number, words in [(4, "no argument 'tsak'"), (5, "missing.yaml"), (6, "'set' must be")]:
        assert results[number]["isError"]
        assert words in results[number]["content"][0]["text"]
