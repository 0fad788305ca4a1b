"""Temporal: a workflow for each bill, with retried activities on a pool of threads."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.worker import PollerBehaviorAutoscaling, UnsandboxedWorkflowRunner, Worker

from tests.bench.peers import calls
from tests.bench.peers.settings import LOOK_FIRST, RETRY_SECONDS, SERVER, TUNING

ACTIVITIES = [activity.defn(each) for each in (calls.send, calls.check, calls.write)]
STARTERS = 8


@workflow.defn
class Bill:
    @workflow.run
    async def run(self, bill):
        if LOOK_FIRST:
            return await _execute(calls.send, bill)
        return await _execute(calls.check, bill) or await _execute(calls.write, bill)


def _execute(function, bill):
    local = TUNING["activities"] == "local"
    execute = workflow.execute_local_activity if local else workflow.execute_activity
    policy = RetryPolicy(initial_interval=timedelta(seconds=RETRY_SECONDS), backoff_coefficient=1)
    return execute(function, bill, start_to_close_timeout=timedelta(minutes=1), retry_policy=policy)


def enqueue(bills):
    waiting = iter(bills)

    async def start_some(client):
        for bill in waiting:
            await client.start_workflow(Bill.run, bill, id=bill["operation"], task_queue="bills")

    _with_client(lambda client: asyncio.gather(*(start_some(client) for _ in range(STARTERS))))


def work(ready):
    slots = TUNING["threads"]

    async def serve(client):
        worker = Worker(
            client,
            task_queue="bills",
            workflows=[Bill],
            activities=ACTIVITIES,
            activity_executor=ThreadPoolExecutor(slots),
            max_concurrent_workflow_tasks=slots,
            max_concurrent_activities=slots,
            max_concurrent_local_activities=slots,
            workflow_task_poller_behavior=PollerBehaviorAutoscaling(),
            activity_task_poller_behavior=PollerBehaviorAutoscaling(),
            workflow_runner=UnsandboxedWorkflowRunner(),  # the sandbox costs CPU for each workflow
        )
        ready()
        await worker.run()

    _with_client(serve)


def await_recorded(count):
    """The list of workflows lags, and that is not Temporal's time: it only says whom to ask."""

    async def results(client):
        listed = [each.id async for each in client.list_workflows("ExecutionStatus = 'Running'")]
        await asyncio.gather(*(client.get_workflow_handle(each).result() for each in listed))

    _with_client(results)


def check(count):
    async def all_completed(client):
        while (await client.count_workflows("ExecutionStatus = 'Completed'")).count < count:
            await asyncio.sleep(0.2)

    _with_client(lambda client: asyncio.wait_for(all_completed(client), 60))


def _with_client(action):
    async def connected():
        await action(await Client.connect(SERVER))

    asyncio.run(connected())
