"""A run on a simulated clock: the real scheduler and the real chain, given lengths of time for agents and gates."""

from collections import Counter
from dataclasses import replace

import msgspec

from orchestrator.landing.chain import Chain, Link
from orchestrator.planning.scheduler import footprint_of, schedule


def simulate(epic, order, board, lanes, minutes, landing_minutes, depth=1):
    """Minutes until the last leaf that can land has landed."""
    return Simulation(epic, order, board, lanes, minutes, landing_minutes, depth).run().now


class Simulation:
    """A leaf takes a lane for its `minutes`, and keeps its files until it has landed. Gates take `landing_minutes`.

    An active leaf has its `minutes` still to go. Files that other epics hold count as free. `faults` says how often a
    leaf is red when merged: so is any tree that holds it, and each time it takes a lane for `repair_minutes`.
    A tree is the leaves in it, written out. Leaves stack up to the board's `stack_depth`.
    """

    def __init__(self, epic, order, board, lanes, minutes, landing_minutes, depth, faults=(), repair_minutes=0):
        self.epic, self.order, self.board, self.lanes, self.depth = epic, order, board, lanes, depth
        self.minutes, self.landing_minutes, self.repair_minutes = minutes, landing_minutes, repair_minutes
        self.faults = Counter(faults)
        self.active = {n for n in board.active if n in epic.leaves}
        self.held = {n: footprint_of(epic, board, n) for n in {*self.active, *board.held} if n in epic.leaves}
        self.done = set(board.done)
        self.lane_ends = {n: minutes[n] for n in self.active}
        self.gate_ends = {}
        self.chain, self.queue, self.repaired = Chain(""), [], []
        self.stands_on = {}
        self.now, self.gate_runs, self.green, self.landed_trees = 0.0, 0, set(), []

    def run(self):
        while True:
            self._advance_chain()
            self._fill_lanes()
            if not (self.lane_ends or self.gate_ends):
                return self
            self.now = min([*self.lane_ends.values(), *self.gate_ends.values()])
            for leaf in sorted(n for n, end in self.lane_ends.items() if end <= self.now):
                del self.lane_ends[leaf]
                self.queue.append(leaf)
            self.queue.sort(key=lambda leaf: leaf not in self.repaired)

    def _fill_lanes(self):
        if (free := self.lanes - len(self.lane_ends)) <= 0:
            return
        done, active = frozenset(self.done), frozenset(self.active)
        board = replace(self.board, done=done, active=active, held=self.held, free_lanes=free)
        under = {n: self.under(n) for n in self.stands_on}
        firm = frozenset(n for n in self.queue if set(self.under(n)) <= set(self.queue))
        board = replace(board, stands_on=under, firm=firm)
        decision = schedule(self.epic, self.order, board)
        for leaf in decision.start:
            self.active.add(leaf)
            self.held[leaf] = footprint_of(self.epic, board, leaf)
            self.stands_on[leaf] = decision.stands_on.get(leaf, ())
            self._begin(leaf)

    def _begin(self, leaf):
        self.lane_ends[leaf] = self.now + (self.repair_minutes if leaf in self.repaired else self.minutes[leaf])

    def under(self, leaf):
        return tuple(n for n in self.stands_on.get(leaf, ()) if n in self.held)

    def _may_join(self, leaf):
        """A leaf joins the chain behind all that it stands on."""
        is_chained = any(link.leaf == leaf for link in self.chain.links)
        return not is_chained and set(self.under(leaf)) <= {link.leaf for link in self.chain.stack}

    def _advance_chain(self):
        self.chain = Chain.of(self.chain.head, map(self._with_verdict, self.chain.links))
        while link := self.chain.due():
            self._conclude(link)
        self.gate_ends = {link: self.gate_ends[link] for link in self.chain.links if link.state == "gating"}
        while self.chain.has_room(self.depth, self.depth):
            leaf = next(filter(self._may_join, self.queue), None)
            if leaf is None:
                break
            link = Link(leaf, self.held[leaf].paths, self.chain.tip, f"{self.chain.tip} {leaf}", "gating")
            self.chain = Chain(self.chain.head, (*self.chain.links, link))
            self.gate_ends[link] = self.now + self.landing_minutes
            self.gate_runs += 1

    def _with_verdict(self, link):
        if link.state != "gating" or self.gate_ends[link] > self.now:
            return link
        if any(self.faults[int(leaf)] for leaf in link.tree.split()):
            return msgspec.structs.replace(link, state="red")
        self.green.add(link.tree)
        return msgspec.structs.replace(link, state="green")

    def _conclude(self, link):
        self.queue.remove(link.leaf)
        self.active.remove(link.leaf)
        if link.bears:
            self.done.add(link.leaf)
            del self.held[link.leaf]
            self.landed_trees.append(link.tree)
        else:
            self.faults[link.leaf] -= 1
            self.repaired.append(link.leaf)
        self.chain = Chain.of(link.tree if link.bears else self.chain.head, self.chain.links[1:])
