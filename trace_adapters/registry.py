"""Every adapter: where it is, and the words in a file's name that give its trace away.

The modules are only named here, so that the command line can list them without importing them.
"""

REGISTRY = {
    "google-2011": ("google.google_2011:ADAPTER", "task_events"),
    "google-2019": ("google.google_2019:ADAPTER", "instance_events machine_events-"),
    "azure-2019": ("azure.azure_2019:ADAPTER", "invocations_per_function azurefunctions-dataset2019"),
    "azure-2021": ("azure.azure_2021:ADAPTER", "azurefunctionsinvocationtrace"),
    "alibaba-2018": ("alibaba_2018:ADAPTER", "batch_task"),
    "alibaba-calls": ("alibaba_calls:ADAPTER", "callgraph"),
    "huawei-2025": ("huawei_2025:ADAPTER", "per_request cold_start_dataset"),
    "dax": ("workflows.dax:ADAPTER", ".dax"),
    "jaeger": ("spans.adapters:JAEGER", "jaeger"),
    "zipkin": ("spans.adapters:ZIPKIN", "zipkin"),
    "otlp": ("spans.adapters:OTLP", "otlp"),
    "lambda": ("logs.aws_lambda:ADAPTER", ""),
    "table": ("logs.table:ADAPTER", ".jsonl"),
    "wfformat": ("workflows.wfformat:ADAPTER", ".json"),
}


def likely_adapter(file_names: str) -> str | None:
    """The first whose words are among the names."""
    for name, (_, words) in REGISTRY.items():
        if any(word in file_names.lower() for word in words.split()):
            return name
    return None
