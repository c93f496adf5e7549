"""The Budgeted Hierarchical Neural Network (thesis, algorithm 4), as a policy for rl-core's trainer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from bhnn.budget.bucket import Bucket, Funds, Wallet, can_afford
from bhnn.gates import Gate, GateInputs, GateRecord, Head
from bhnn.network.controllers import Controller, Moment
from bhnn.network.critics import Critic, Encodings
from bhnn.network.steps import Memory, Plan, Step, pick_steps, put_steps
from bhnn.network.uncertainty import Uncertainty
from bhnn.options import OptionModel, OptionRecord
from bhnn.sensing.sensors import Sensor
from rl_core.nn.encoders import ObservationEncoder
from rl_core.policy import Decision, Observation, Policy, Scores
from rl_core.recurrence import unroll_gru


class Network(Policy[Step]):
    """An actor's state, which a GRU advances on what is free, and the parts that work on it.

    For each sensor, a gate says when to look, and an option model then replaces that sensor's part of the
    state. A controller makes the step's choice from it.

    Args:
        free_columns: Where the free parts are in the flat observation.
    """

    free_columns: Tensor
    costs: Tensor

    def __init__(
        self,
        sensors: Sequence[Sensor],
        free_columns: Sequence[int],
        encoders: Sequence[ObservationEncoder],
        free_encoder: ObservationEncoder | None,
        options: Sequence[OptionModel],
        cell: nn.GRUCell,
        gates: Sequence[Gate],
        controller: Controller,
        critic: Critic,
        uncertainty: Uncertainty | None,
        wallet: Wallet,
    ) -> None:
        super().__init__()
        self.sensors = list(sensors)
        self.encoders: Sequence[ObservationEncoder] = nn.ModuleList(encoders)  # type: ignore[assignment]
        self.free_encoder = free_encoder
        self.options: Sequence[OptionModel] = nn.ModuleList(options)  # type: ignore[assignment]
        self.cell = cell
        self.gates: Sequence[Gate] = nn.ModuleList(gates)  # type: ignore[assignment]
        self.controller = controller
        self.critic = critic
        self.uncertainty = uncertainty
        self.wallet = wallet
        self.register_buffer("free_columns", torch.tensor(free_columns, dtype=torch.int64), persistent=False)
        self.register_buffer(
            "costs", torch.tensor([sensor.channel.cost for sensor in sensors]), persistent=False
        )
        self.option_size = cell.hidden_size // len(sensors)
        self.reading_widths = [sensor.channel.width for sensor in sensors]
        memories = [model.memory_size for model in options]
        self.state_widths = [cell.hidden_size, controller.memory_size, *memories, len(gates), len(gates), 1]
        self.state_size = sum(self.state_widths)

    def unpack(self, state: Tensor) -> Memory:
        hidden, control, *options, ages, timers, savings = state.split_with_sizes(self.state_widths, -1)
        if state.dtype == torch.float64:
            # Only the controller's memory needs double precision.
            return self.unpack(state.float())._replace(control=control)
        return Memory(hidden, control, options, ages, timers, savings[:, 0])

    def restart(self, state: Tensor, starting: Tensor) -> Tensor:
        cleared = state.masked_fill(starting[:, None], 0.0)
        cleared[:, -1] = state[:, -1]
        return cleared

    def _context(self, last_action: Tensor, free: Tensor) -> Tensor:
        if self.free_encoder is None:
            return last_action
        return torch.cat([last_action, self.free_encoder(free)], -1)

    def plan(
        self, last_action: Tensor, free: Tensor, memory: Memory, generator: torch.Generator, greedy: bool
    ) -> Plan:
        """Advance on the free observation alone, and decide which sensors to read."""
        context = self._context(last_action, free)
        hidden = self.cell(context, memory.hidden)
        if self.uncertainty is None:
            uncertainty = torch.zeros_like(memory.ages)
        else:
            uncertainty = self.uncertainty(hidden, context, memory.ages)
        funds = self.wallet.funds(memory.savings, greedy)
        tokens = funds.tokens
        looks, chosen, timers = [], [], []
        for number, (sensor, gate) in enumerate(zip(self.sensors, self.gates, strict=True)):
            age = memory.ages[:, number]
            inputs = GateInputs(hidden, age, uncertainty[:, number], funds)
            wants, timer = gate.decide(inputs, memory.timers[:, number], generator, greedy)
            is_affordable = can_afford(tokens, sensor.channel.cost)
            # An episode's first look is made as soon as it can be paid for.
            looks.append(is_affordable & (wants | (age == 0)))
            chosen.append(is_affordable & (age > 0))
            timers.append(timer)
            tokens = tokens - sensor.channel.cost * looks[-1].float()
        memory = memory._replace(hidden=hidden, timers=torch.stack(timers, -1))
        return Plan(context, memory, uncertainty, funds, torch.stack(looks, -1), torch.stack(chosen, -1))

    def conclude(
        self, plan: Plan, rows: Sequence[Tensor], readings: Tensor, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, Memory]:
        """Return the choices and the new memory.

        Args:
            rows: For each sensor, the numbers of some episodes that include all those that look.
            readings: The sensors' flat readings side by side, ``[B, width]``. Only those rows are used.
        """
        memory = plan.memory
        hidden, option_memories = self._take_options(plan, rows, readings, generator, greedy)
        timers = []
        for number, gate in enumerate(self.gates):
            inputs = GateInputs(hidden, memory.ages[:, number], plan.uncertainty[:, number], plan.funds)
            timers.append(
                gate.settle(inputs, plan.looks[:, number], memory.timers[:, number], generator, greedy)
            )
        moment = Moment(
            plan.context, memory.hidden, hidden, plan.looks, memory.ages, readings, memory.control
        )
        choices, control = self.controller.choose(moment, generator, greedy)
        # An age stays at 0 until the first look.
        ages = torch.where(plan.looks, 1.0, memory.ages + memory.ages.sign())
        savings = self.wallet.savings_after(plan.funds, self._cost_of(plan.looks))
        return choices, Memory(hidden, control, option_memories, ages, torch.stack(timers, -1), savings)

    def _take_options(
        self, plan: Plan, rows: Sequence[Tensor], readings: Tensor, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the actor's state with the new options in it, and the option models' memories."""
        parts = list(plan.memory.hidden.split(self.option_size, -1))
        memories = list(plan.memory.options)
        for number, own_readings in enumerate(readings.split(self.reading_widths, -1)):
            own_rows = rows[number]
            if len(own_rows) == 0:
                continue
            encoded = self.encoders[number](own_readings.index_select(0, own_rows))
            inputs = torch.cat([plan.context.index_select(0, own_rows), encoded], -1)
            chosen = self.options[number].choose(
                inputs, memories[number].index_select(0, own_rows), generator, greedy
            )
            looks = plan.looks[:, number, None]
            parts[number] = _replaced(parts[number], own_rows, chosen.options, looks)
            if self.options[number].memory_size:
                memories[number] = _replaced(memories[number], own_rows, chosen.memory, looks)
        return torch.cat(parts, -1), memories

    def _cost_of(self, looks: Tensor) -> Tensor:
        return looks.float() @ self.costs

    def act(
        self, observation: Observation, state: Tensor, generator: torch.Generator, greedy: bool
    ) -> Decision[Step]:
        before = self.unpack(state)
        free = observation.features.index_select(1, self.free_columns)
        last_action = self.controller.last_action(before.control, observation.features)
        plan = self.plan(last_action, free, before, generator, greedy)
        rows = [looks.nonzero()[:, 0] for looks in plan.looks.unbind(-1)]
        if self.critic.sees_state and not greedy:
            readings = self._read_all(observation)
        else:
            readings = self._read_paid(observation, rows)
        choices, after = self.conclude(plan, rows, readings, generator, greedy)
        numbers = [model.number(kept) for model, kept in zip(self.options, after.options, strict=True)]
        record = Step(
            readings=readings,
            free=free,
            last_action=last_action,
            control=before.control,
            ages=before.ages,
            timers=before.timers,
            next_timers=after.timers,
            looks=plan.looks,
            chosen=plan.chosen,
            option_numbers=torch.stack(numbers, -1),
            uncertainty=plan.uncertainty,
            funds=torch.stack(plan.funds, -1),
            choices=choices,
        )
        return Decision(choices, after.packed(), record, self._cost_of(plan.looks))

    def _read_all(self, observation: Observation, after_the_end: bool = False) -> Tensor:
        return torch.cat([sensor.read(observation, None, after_the_end) for sensor in self.sensors], -1)

    def _read_paid(self, observation: Observation, rows: Sequence[Tensor]) -> Tensor:
        readings = []
        for sensor, own_rows in zip(self.sensors, rows, strict=True):
            paid = sensor.read(observation, own_rows)
            readings.append(
                paid.new_zeros(len(observation.features), paid.shape[1]).index_copy_(0, own_rows, paid)
            )
        return torch.cat(readings, -1)

    def _encode_all(self, readings: Tensor) -> list[Tensor]:
        pairs = zip(self.encoders, readings.split(self.reading_widths, -1), strict=True)
        return [encoder(own) for encoder, own in pairs]

    def value(self, observation: Observation, state: Tensor) -> Tensor:
        memory = self.unpack(state)
        last_action = self.controller.last_action(memory.control, observation.features)
        free = observation.features.index_select(1, self.free_columns)
        hidden = self.cell(self._context(last_action, free), memory.hidden)
        seen = (
            self._encode_all(self._read_all(observation, after_the_end=True))
            if self.critic.sees_state
            else []
        )
        return self.critic(hidden, memory.ages, memory.timers, self.wallet.funds(memory.savings, False), seen)

    def score(self, record: Step, state: Tensor, starting: Tensor) -> Scores:
        first = self.unpack(state)
        context = self._context(record.last_action, record.free)
        encodings = self._encodings(record)
        options, heads = self._replay_options(record, context, encodings, first)
        before, after = self._unroll(context, first.hidden, options, record.looks, starting)
        moment = Moment(context, before, after, record.looks, record.ages, record.readings, record.control)
        funds = Funds(*record.funds.unbind(-1))
        heads += self._score_gates(record, moment, funds)
        heads += self.controller.score(moment, record.choices)
        values = self.critic(before, record.ages, record.timers, funds, encodings.seen)
        side_losses = self._forecast_losses(moment, encodings)
        if not heads:
            # A fixed period around a user's controller decides nothing.
            nothing = values.new_zeros((*values.shape, 0))
            return Scores(nothing, nothing, values, None, side_losses)
        log_probs, entropies, decided = (torch.stack(columns, -1) for columns in zip(*heads, strict=True))
        return Scores(log_probs, entropies, values, decided, side_losses)

    def _replay_options(
        self, record: Step, context: Tensor, encodings: Encodings, first: Memory
    ) -> tuple[Tensor, list[Head]]:
        """Return each step's new options side by side, with zeros for a sensor that was not read."""
        zeros = context.new_zeros((*context.shape[:2], self.option_size))
        options = []
        heads = []
        for number, model in enumerate(self.options):
            places = encodings.places[number]
            inputs = torch.cat([pick_steps(context, places), encodings.paid[number]], -1)
            own = OptionRecord(
                looks=record.looks[..., number],
                is_first=record.ages[..., number] == 0,
                first_memory=first.options[number],
                numbers=record.option_numbers[..., number],
            )
            chosen, own_heads = model.replay(inputs, own)
            options.append(put_steps(zeros, places, chosen))
            heads += own_heads
        return torch.cat(options, -1), heads

    def _score_gates(self, record: Step, moment: Moment, funds: Funds) -> list[Head]:
        heads = []
        for number, gate in enumerate(self.gates):
            before = GateInputs(
                moment.before, record.ages[..., number], record.uncertainty[..., number], funds
            )
            done = GateRecord(
                record.looks[..., number], record.chosen[..., number], record.next_timers[..., number]
            )
            heads += gate.score(before, before._replace(hidden=moment.after), done)
        return heads

    def _forecast_losses(self, moment: Moment, encodings: Encodings) -> Tensor | None:
        # Nothing can be forecast before an episode's first look.
        known = moment.ages > 0
        if not self.critic.sees_state:
            known = known & moment.looks
        fit = self.controller.fit(moment, known) or self.critic.fit(moment, encodings, known)
        if fit is None:
            return None
        if self.uncertainty is None:
            return fit.loss
        predictions = self.uncertainty(moment.before, moment.context, moment.ages)
        return fit.loss + self.uncertainty.loss(predictions, fit.errors, known)

    def _encodings(self, record: Step) -> Encodings:
        places = [looks.flatten().nonzero()[:, 0] for looks in record.looks.unbind(-1)]
        if self.critic.sees_state:
            seen = self._encode_all(record.readings)
            return Encodings(places, list(map(pick_steps, seen, places)), seen)
        readings = record.readings.split(self.reading_widths, -1)
        paid = [
            encoder(rows)
            for encoder, rows in zip(self.encoders, map(pick_steps, readings, places), strict=True)
        ]
        return Encodings(places, paid, seen=[])

    def _unroll(
        self, context: Tensor, hidden: Tensor, options: Tensor, looks: Tensor, starting: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the actor's states before and after each step's looks. ``options`` are zeros without one."""
        # With one sensor the flags stay one column wide, and broadcast.
        is_replaced = looks if len(self.sensors) == 1 else looks.repeat_interleave(self.option_size, -1)
        goes_on = ~starting[..., None]
        # An option enters the GRU at the step after its own, as the first state does at the first.
        entering = torch.cat([hidden[None], options[:-1]]) * goes_on
        was_replaced = functional.pad(is_replaced[:-1], (0, 0, 0, 0, 1, 0))
        before = unroll_gru(self.cell, context, goes_on & ~was_replaced, entering)
        return before, torch.addcmul(options, before, (~is_replaced).float())

    def net_rewards(self, rewards: Tensor, costs: Tensor, record: Step) -> Tensor:
        if not isinstance(self.wallet, Bucket):
            return super().net_rewards(rewards, costs, record)
        # A look is dearer in a copy with a smaller budget. Charging only for what is over the budget keeps a
        # high price from paying the agent to end its episode.
        rates = Funds(*record.funds.unbind(-1)).rate
        return rewards - self.price * self.wallet.training_rate * (costs / rates - 1)

    def adapt(self, record: Step) -> None:
        readings = record.readings.split(self.reading_widths, -1)
        for encoder, own, looks in zip(self.encoders, readings, record.looks.unbind(-1), strict=True):
            encoder.adapt(own[looks])
        if self.free_encoder is not None:
            self.free_encoder.adapt(record.free)
        if self.uncertainty is not None:
            self.uncertainty.adapt(record.uncertainty)
        self.controller.adapt(record.control, record.ages)
        if isinstance(self.wallet, Bucket):
            self.wallet.mean_fill.copy_(Funds(*record.funds.unbind(-1)).fill.mean())


def _replaced(values: Tensor, rows: Tensor, new: Tensor, wanted: Tensor) -> Tensor:
    """Return ``values`` with ``new`` in those of the ``rows`` that are ``wanted``."""
    return torch.where(wanted, values.index_copy(0, rows, new), values)
