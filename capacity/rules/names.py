from capacity.core.rule import Rule

RULES: tuple[Rule, ...] = ()
