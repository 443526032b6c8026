"""A Pydantic AI agent with two tools, traced by OpenTelemetry's SDK. Its arguments are its prompts, in turn.

All of its telemetry's settings come from the environment.
"""

import os
import subprocess
import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent, ModelRetry


def bash(command: str) -> str:
    ran = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        raise ModelRetry(ran.stdout + ran.stderr)
    return ran.stdout


def read(path: str) -> str:
    return bash(f"cat '{path}'")


is_grpc = os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc"
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(GrpcExporter() if is_grpc else HttpExporter()))
trace.set_tracer_provider(provider)
Agent.instrument_all()

agent = Agent("anthropic:claude-sonnet-4-5", name="fixer", tools=[bash, read], retries=5)
history = None
for prompt in sys.argv[1:]:
    result = agent.run_sync(prompt, message_history=history)
    history = result.all_messages()
    print(result.output)
