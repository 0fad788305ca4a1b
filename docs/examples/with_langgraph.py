"""LangGraph. Resuming runs a node again from its first line, so this one proposes twice."""

from typing import TypedDict

import desk
import scripted
from langchain_core.output_parsers import JsonOutputParser
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

MESSAGE = """Pennyroyal Facility Services (V056), invoice PFS-3004 of 2026-09-04:
car park lights repaired, USD 412.50. Already approved by the site manager."""
PROMPT = f"Answer with only this tool's arguments, as JSON strings.\n{desk.propose_bill.__doc__}"

model = scripted.langchain_model()  # for a real one: any LangChain chat model


class State(TypedDict, total=False):
    message: str
    bill: dict[str, str]
    answer: str


def read(state: State) -> State:
    # A node of its own, so that its result is saved: asked again, a model may word it otherwise.
    reader = model | JsonOutputParser()
    return {"bill": reader.invoke([("system", PROMPT), ("user", state["message"])])}


def propose(state: State) -> State:
    reply = desk.propose_bill(**state["bill"])
    return {"answer": interrupt(reply)}


steps = StateGraph(State).add_sequence([read, propose]).add_edge(START, "read")
graph = steps.compile(checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "PFS-3004"}}

print("User:", MESSAGE)
graph.invoke({"message": MESSAGE}, thread)
print('LangGraph: interrupted, and resumed with "approved".')
graph.invoke(Command(resume="approved"), thread)

desk.await_reviewer()
