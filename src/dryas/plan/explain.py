"""A plan as text: its stages, what is fused in each, and how they are joined."""

from collections.abc import Callable, Iterator

from dryas.lambdas.forecast import is_explaining
from dryas.operators.sinks import Deliver, Materialize
from dryas.plan.nodes import Drain, Resident, Ticket
from dryas.plan.physical.lowering import lower
from dryas.plan.physical.pipeline import Pipeline
from dryas.plan.physical.requests import CountRecords, FillCache, Hold, Request, Run, answered
from dryas.runtime.job import Job, Stage


def explain(plan: Callable[[], Drain]) -> str:
    """Nothing runs, so its stages are those that the plan would have for no records."""
    results: list[Stage] = []
    kept: set[Stage] = set()

    def suppose(request: Request) -> object:
        match request:
            case Hold(_, stage):
                kept.add(stage)
                return stage
            case FillCache(node, chain):
                kept.add(stage := chain.end(Materialize()))
                return Resident(stage, Ticket(), chain.arrangement, node.table, None)
            case CountRecords(chain):
                return [0] * chain.partitions
            case Run(stage, read, is_statistic):
                results.extend([] if is_statistic else [stage])
                return read(iter(()))
        return None

    token = is_explaining.set(True)
    try:
        results.append(answered(lower(plan(), memory=0), suppose))
    finally:
        is_explaining.reset(token)
    stages = dict.fromkeys(stage for result in results for stage in Job(result).stages())
    numbers = {stage: number for number, stage in enumerate(stages, 1)}
    return "\n".join(line for stage in stages for line in _lines(stage, numbers, stage in kept))


def _use_of_gil(stage: Stage) -> str:
    assert isinstance(stage.function, Pipeline)
    functions = stage.function.functions
    is_compiled = not any(each.obstacle or each.rare_obstacles for each in functions)
    if stage.releases_gil_after_all and is_compiled and not all(e.is_light for e in functions):
        return "releases the GIL once compiled"
    return "releases the GIL" if stage.releases_gil else "holds the GIL"


def _lines(stage: Stage, numbers: dict[Stage, int], is_kept: bool) -> Iterator[str]:
    facts = [
        f"{stage.partitions} partition{'s' * (stage.partitions != 1)}",
        _use_of_gil(stage),
        *(
            f"{type(edge).__name__.lower()} from stage {numbers[edge.source]}"
            for edge in stage.edges
            if isinstance(edge.source, Stage)
        ),
    ]
    yield f"stage {numbers[stage]}: {', '.join(facts)}"
    yield f"  {stage.name.partition(' → ')[0]}"
    assert isinstance(stage.function, Pipeline)
    for operator in stage.function.operators:
        if operator.functions:
            yield from (f"  {function.verdict}" for function in operator.functions)
        elif not isinstance(operator, Materialize | Deliver):
            yield f"  {operator.label}"
    if is_kept:
        yield "  cache"
