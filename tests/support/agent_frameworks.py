"""A supervisor with runaway sub-agents in each framework. benchmarks/agents.py uses them too.

Each function takes the provider's URL, an async HTTP client for each sub-agent and the tool.
With `own_limit`, the framework's own limit is set.
"""

import asyncio
import operator
import os
from typing import Annotated, TypedDict

os.environ |= {
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}

MODEL = "gpt-4o"
NO_LIMIT = 10_000


async def search_notes() -> str:
    """Search the notes."""
    return "Nothing found. Search again."


def create_sdk(url, http_client):
    import openai

    return openai.AsyncOpenAI(base_url=url, api_key="sk-mock", http_client=http_client)


async def run_pydantic_ai(url, http_clients, tool=search_notes, stream=False, own_limit=None):
    from pydantic_ai import Agent, RunContext, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def consume_events(context, events):
        async for _ in events:
            pass

    def create_agent(http_client, tool):
        provider = OpenAIProvider(openai_client=create_sdk(url, http_client))
        return Agent(OpenAIChatModel(MODEL, provider=provider), tools=[tool])

    options = {
        "usage_limits": UsageLimits(request_limit=None, total_tokens_limit=own_limit),
        "event_stream_handler": consume_events if stream else None,
    }

    async def delegate_work(context: RunContext) -> str:
        """Start the sub-agents."""
        agents = [create_agent(client, tool) for client in http_clients]
        await gather_all(agent.run("Search.", usage=context.usage, **options) for agent in agents)
        return "Done."

    await create_agent(http_clients[0], delegate_work).run("Delegate.", **options)


async def run_openai_agents(url, http_clients, tool=search_notes, stream=False, own_limit=None):
    from agents import Agent, OpenAIResponsesModel, Runner, function_tool

    async def run_agent(http_client, tool):
        model = OpenAIResponsesModel(MODEL, create_sdk(url, http_client))
        agent = Agent(name="agent", model=model, tools=[tool])
        if not stream:
            return await Runner.run(agent, "Search.", max_turns=own_limit or NO_LIMIT)
        result = Runner.run_streamed(agent, "Search.", max_turns=own_limit or NO_LIMIT)
        async for _ in result.stream_events():
            pass

    @function_tool
    async def delegate_work() -> str:
        """Start the sub-agents."""
        sub_agent_tool = function_tool(tool, failure_error_function=None)
        await gather_all(run_agent(client, sub_agent_tool) for client in http_clients)
        return "Done."

    await run_agent(http_clients[0], delegate_work)


async def run_langgraph(url, http_clients, tool=search_notes, stream=False, own_limit=None):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        messages: Annotated[list, operator.add]

    graph = StateGraph(State)
    for index, client in enumerate(http_clients):
        model = ChatOpenAI(
            model=MODEL, base_url=url, api_key="sk-mock", http_async_client=client, streaming=stream
        )
        graph.add_node(f"agent_{index}", create_agent(model, [tool]))
        graph.add_edge(START, f"agent_{index}")
    config = {"recursion_limit": own_limit or NO_LIMIT}
    await graph.compile().ainvoke({"messages": [("user", "Search.")]}, config)


async def gather_all(coroutines):
    """Wait for all of them, and then raise the first error."""
    for result in await asyncio.gather(*coroutines, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result


FRAMEWORKS = {
    "pydantic-ai": run_pydantic_ai,
    "openai-agents": run_openai_agents,
    "langgraph": run_langgraph,
}
