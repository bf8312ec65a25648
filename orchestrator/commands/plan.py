"""`plan`: what a wave would do from here. It writes nothing and calls no model."""

from orchestrator.bus.lanes import lane_limit
from orchestrator.engine.journal import Journal
from orchestrator.planning.ordering import rank
from orchestrator.planning.scheduler import waves
from orchestrator.runs import waiting
from orchestrator.runs.hot_files import hot_file_warnings
from orchestrator.runs.survey import Survey
from orchestrator.views.plan import Plan


def plan(surveyed: Survey) -> Plan:
    epic, lanes = surveyed.epic, surveyed.project.settings.limits.lanes
    label = lane_limit(lanes, experimental=True)
    with Journal(surveyed.project.state_dir, write=False) as journal:
        rows = surveyed.rows(journal)
    board = waiting.board(rows)
    files = {}
    for n, leaf in epic.leaves.items():
        scouted = rows[n].scouting.footprint
        footprint = leaf.footprint or (scouted and surveyed.tree.footprint([*scouted.paths, *scouted.patterns]))
        files[n] = footprint.files if footprint else []
    groups = waves(epic, rank(epic, board, lanes), board)
    hot = hot_file_warnings(surveyed.git, surveyed.project.settings, surveyed.target.head())
    warnings = (*filter(None, [label]), *epic.warnings, *hot)
    return Plan(epic, surveyed.target.name, lanes, groups, rows, files, warnings, surveyed.stack_depth)
