"""The models that a run can call: any litellm model, a local one, or the simulator."""

from .request import Model

SCRIPTED = "scripted"


def is_scripted(name: str) -> bool:
    return name.partition(":")[0] == SCRIPTED


def open_model(name: str) -> Model:
    """Loads and calls nothing yet."""
    if is_scripted(name):
        from .scripted import Simulator

        return Simulator(name)
    if name.startswith("local:"):
        from .local import LocalModel

        return LocalModel(name)
    from .served import ServedModel

    return ServedModel(name)
