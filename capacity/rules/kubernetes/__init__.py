"""Rules on pods, queues and nodes."""

from capacity.core.rule import Rule
from capacity.rules.kubernetes import growth, joining, queues, requests

RULES: tuple[Rule, ...] = (*joining.RULES, *growth.RULES, *requests.RULES, *queues.RULES)
