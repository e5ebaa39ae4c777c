"""Checked launches of one call: each from the same bytes, under the conditions of a scene."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from . import device, disturbances, fences
from .copies import Copy, checksums, has_room_for
from .inputs import Inputs
from .kernel import Config, Json, Kernel, Use
from .memory import Buffer, Memory, Region, holds_poison
from .rules import Rules
from .tally import Written
from .tensors import Elements, storage_bytes, storage_of, tensors_in

PLAIN: Json = {
    "input": "given",
    "placement": "usual",
    "changed_edge": 0,
    "second_poison": False,
    "crowded": False,
    "nearby": False,
}


class Wrong(Exception):
    """A launch did what no config may."""

    def __init__(self, message: str, is_for_good: bool = False) -> None:
        super().__init__(message)
        self.is_for_good = is_for_good  # the program's data is lost, so it must start again


class Launches:
    """A config of None stands for the kernel's baseline."""

    def __init__(
        self,
        kernel: Kernel,
        memory: Memory,
        rules: Rules,
        say: Callable[[str], None],
        wait: Callable[[], None],
    ) -> None:
        self.kernel, self.memory, self.rules, self.say, self.wait = kernel, memory, rules, say, wait
        self.is_on_device = any(device.holds(buffer.bits) for buffer in memory.buffers)
        self.scene, self.inputs = PLAIN, Inputs(memory, [])
        self.of_made = Use()  # how the reference uses the tensors that its host code makes
        self.is_movable = self.is_learning = False
        self.befores: dict[tuple[Buffer, str, int], Copy] = {}
        self.is_in_host_code = True
        self.returned: Any = None
        self.staging = contextlib.ExitStack()

    def is_ignored(self, buffer: Buffer) -> bool:
        return self.rules.find(buffer.names)[0] == "ignore"

    def learn(self, config: Config, reference: Config | None) -> int:
        """Counts the outputs, which that config's code and the reference's launch show."""
        memory = self.memory
        if not memory.buffers:
            return 0
        scene = self.scene
        self.finish()
        self.arrange(PLAIN)
        self.befores = {}
        uses = memory.uses_by_buffer(self.kernel.uses(config))
        self.of_made = uses[None]
        is_pinned = any(use.by_address for use in uses.values())
        self.is_movable = self.kernel.hands_over_arguments and not is_pinned
        memory.plan(uses, [buffer for buffer in memory.buffers if self.is_ignored(buffer)])
        self.is_learning = True
        try:
            self.run(reference)
        finally:
            self.is_learning = False
        for region in memory.strayed():
            self.refuse_loss(region)
            region.admit_strays()
        for buffer in memory.outputs:
            # The program cleared it for a reason, and other tiles may cover more or less of it.
            buffer.is_poisoned &= not (buffer.is_cleared and holds_poison(buffer))
        count = len(self.written())
        self.finish()
        memory.restore_near()
        if not self.kernel.compare:  # which may know the answer to the given input, and no other
            candidates = [b for b in memory.buffers if not self.is_ignored(b)]
            self.inputs = Inputs(memory, candidates)
        if reference is None and self.inputs.varied and not self.baseline_heeds_inputs():
            self.inputs = Inputs(memory, [])
        self.arrange(scene)
        return count

    def baseline_heeds_inputs(self) -> bool:
        """It may only hand out what the program has computed before."""
        answers = []
        with contextlib.suppress(Exception):
            for scene in PLAIN, PLAIN | {"input": "other"}:
                self.arrange(scene)
                self.run(None)
                answers.append([checksums(each.elements.bits) for each in self.written()])
        self.arrange(PLAIN)
        return len(answers) == 2 and answers[0] != answers[1]

    def can_place(self) -> bool:
        tensors = [b.bits for b in self.memory.buffers]
        tensors += [tensor for _, tensor in tensors_in("", self.returned)]
        storages = {storage_of(tensor): storage_bytes(tensor) for tensor in tensors}
        fits = has_room_for(list(storages.values()))
        return self.is_movable and self.is_on_device and fits and fences.is_supported()

    def arrange(self, scene: Json) -> bool:
        """False if it is not possible."""
        wanted = scene["input"], scene["changed_edge"]
        is_possible = not scene["nearby"] and (self.is_on_device or not scene["crowded"])
        if wanted != (self.scene["input"], self.scene["changed_edge"]):
            self.finish()
            self.befores = {key: c for key, c in self.befores.items() if key[1:] == ("given", 0)}
            is_possible &= self.inputs.arrange(*wanted)
        if is_possible and scene["placement"] != "usual":
            is_possible = self.can_place()
        if not is_possible:
            self.inputs.arrange("given", 0)
        self.scene = scene if is_possible else PLAIN
        return is_possible

    def poison(self, config: Config | None) -> None:
        """Not what this config reads, if the program may have prepared it or it is an index."""
        buffers = [buffer for buffer in self.memory.outputs if buffer.is_poisoned]
        if config and any(buffer.is_cleared or not buffer.is_real for buffer in buffers):
            uses = self.memory.uses_by_buffer(self.kernel.uses(config))
            read = [b for b in buffers if (uses[b].reads if b.is_cleared else uses[b].steers)]
            buffers = [buffer for buffer in buffers if buffer not in read]
        self.memory.restore(but=buffers)
        for buffer in buffers:
            buffer.bits.fill_(buffer.poison(self.scene["second_poison"]))

    def poison_made(self, tensor: Any) -> None:
        elements = Elements(tensor)
        if elements.is_real or not self.of_made.steers:
            elements.bits.fill_(elements.poison(self.scene["second_poison"]))

    def watching(self) -> contextlib.AbstractContextManager[Any]:
        if not self.memory.buffers:
            return contextlib.nullcontext()
        from .host_code import HostWatch

        return HostWatch(
            on_write=self.memory.keep_storage,
            on_empty=self.poison_made,
            is_active=lambda: self.is_in_host_code,
        )

    def finish(self) -> None:
        """Lets go of the last launch's outputs. Only now may hooks undo it."""
        self.returned = None
        self.staging.close()

    def run(self, config: Config | None) -> None:
        self.finish()
        self.poison(config)
        if config is None:
            self.through(self.run_baseline, {})
            return
        with contextlib.ExitStack() as staging:
            staging.enter_context(self.kernel.staged(config))
            self.say("launch")
            with self.watching():
                self.returned = self.kernel.launch_through(config, self.through)
            self.wait()
            self.say("landed")
            self.staging = staging.pop_all()

    def run_baseline(self, arguments: Json) -> None:
        assert self.kernel.baseline
        self.returned = self.kernel.baseline()

    def before_key(self, buffer: Buffer) -> tuple[Buffer, str, int]:
        return buffer, self.scene["input"], self.scene["changed_edge"]

    def note_start(self) -> None:
        """Hooks and host code have run, and may have cleared an output."""
        for buffer in self.memory.outputs:
            region = buffer.region
            if self.is_learning:
                buffer.is_poisoned = buffer.is_poisoned and holds_poison(buffer)
            elif not buffer.is_poisoned and self.before_key(buffer) not in self.befores:
                start = region.current if region.is_plain else None
                if not start or not start.is_held_by(buffer.bits):
                    start = Copy(buffer.bits, like=start)
                self.befores[self.before_key(buffer)] = start

    def through(self, launch: Callable[[Json], Any], arguments: Json) -> None:
        self.say("landed")
        with contextlib.ExitStack() as undo:
            self.is_in_host_code = False
            undo.callback(setattr, self, "is_in_host_code", True)
            self.note_start()
            placement, placed = self.scene["placement"], None
            if placement != "usual":
                placed = fences.Fences(arguments, placement == "at_end", undo)
            if self.is_on_device:
                disturbances.disturber().poison_shared_memory()
            self.wait()
            self.say("launch")
            if self.scene["crowded"]:
                disturbances.disturber().crowd()
            launch(placed.arguments if placed else arguments)
            self.wait()
            self.say("landed")
            if placed and (name := placed.bring_back()):
                raise Wrong(f"it wrote outside '{name}'")

    def refuse_loss(self, region: Region) -> None:
        if not region.original:
            name = region.buffers[0].name
            raise Wrong(f"it changed '{name}', which is an input and too large to copy", True)

    def check_inputs(self) -> None:
        for region in self.memory.strayed():
            self.refuse_loss(region)
            name = region.strayed_buffer().name
            if any(buffer.name == name for buffer in region.outputs):
                raise Wrong(f"it wrote outside '{name}'")
            raise Wrong(
                f"it changed '{name}', which the reference leaves alone; "
                f"if that is a workspace, add --verify ignore={self.kernel.name}.{name}"
            )

    def written(self) -> list[Written]:
        """The outputs of the last launch."""
        second, outputs = self.scene["second_poison"], []
        for buffer in self.memory.outputs:
            poison = buffer.poison(second) if buffer.is_poisoned else None
            before = self.befores.get(self.before_key(buffer))
            outputs.append(Written(buffer.name, buffer, before, poison))
        for name, tensor in tensors_in("output", self.returned):
            if storage_of(tensor) not in self.memory.storages:
                elements = Elements(tensor.contiguous())
                outputs.append(Written(name, elements, None, elements.poison(second)))
        return outputs
