"""Finding and building the components that a config names."""

from collections.abc import Iterator
from contextlib import contextmanager

from mmengine.model import BaseModel, BaseTTAModel, is_model_wrapper
from mmengine.registry import Registry
from mmengine.runner import Runner

from mmfood.errors import InputError


@contextmanager
def building(what: str) -> Iterator[None]:
    """Blame the config if a component can't be built from it. Wrap the building alone, not the work."""
    try:
        yield
    except InputError:
        raise
    except (TypeError, KeyError, ValueError, AssertionError) as error:
        cause = " ".join(map(str, error.args)) or type(error).__name__
        raise InputError(f"{what} can't be built from the config: {cause}") from error


def registered(registry: Registry, name: object) -> object:
    """Look a name up in the current scope. `Registry.get` would also import a dotted name."""
    with registry.switch_scope_and_registry(None) as scoped:
        scoped.import_from_location()
        registry.import_from_location()
        return {**registry.module_dict, **scoped.module_dict}.get(name) if isinstance(name, str) else None


def bare_model(runner: Runner) -> BaseModel:
    """The Runner's model, without the wrappers for several processes and for test-time augmentation."""
    model = runner.model
    while is_model_wrapper(model) or isinstance(model, BaseTTAModel):
        model = model.module
    return model
