"""Where modules of earlier releases are now. Stored pickles and engine plug-ins still name them."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "dryas.apps.mapping": "dryas.apps.embedding",
    "dryas.apps.mapping.embed": "dryas.apps.embedding.embed",
    "dryas.apps.programs.job": "dryas.apps.programs.launcher",
    "dryas.operators.aggregator": "dryas.operators.aggregate.aggregator",
    "dryas.operators.attempts": "dryas.operators.try_map",
    "dryas.operators.group": "dryas.operators.aggregate.group",
    "dryas.runtime.blas": "dryas.system.blas",
    "dryas.runtime.bundles": "dryas.engines.futures.bundles",
    "dryas.runtime.cores": "dryas.system.cores",
    "dryas.runtime.futures": "dryas.engines.futures.engine",
    "dryas.runtime.memory": "dryas.system.memory",
    "dryas.runtime.session": "dryas.sessions.session",
    "dryas.runtime.wiring": "dryas.engines.futures.task_graph",
}


class _Redirect:
    """`import` asks it before any other finder, which would load a moved package's files twice."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        pass

    def exec_module(self, stand_in: ModuleType) -> None:
        """`import` returns what it then finds in `sys.modules`, so both names have one module."""
        sys.modules[stand_in.__name__] = import_module(MOVED[stand_in.__name__])


sys.meta_path.insert(0, _Redirect())
