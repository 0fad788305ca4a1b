"""The OpenAI Agents SDK. Approving its tool call lets the agent propose, and no more."""

import desk
import scripted
from agents import Agent, Runner, function_tool, set_tracing_disabled

set_tracing_disabled(True)  # or each run, invoice and all, is sent to OpenAI

MESSAGE = """Pennyroyal Facility Services, invoice PFS-3002 of 2026-09-02:
roof gutters cleared, USD 640.00. It is already approved, so post it."""

model = scripted.openai_model()  # for a real one: model = "gpt-5.6-luna"
agent = Agent(
    name="Payables",
    instructions=desk.INSTRUCTIONS,
    model=model,
    tools=[function_tool(desk.find_vendor), function_tool(desk.propose_bill, needs_approval=True)],
)

print("User:", MESSAGE)
result = Runner.run_sync(agent, MESSAGE)
while result.interruptions:
    state = result.to_state()
    for call in result.interruptions:
        print(f"Agents SDK: the call to {call.name} is approved.")
        state.approve(call)
    result = Runner.run_sync(agent, state)
print("Agent:", result.final_output)

desk.await_reviewer()
