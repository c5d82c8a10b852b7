"""Changes to an Auto Scaling group, as Terraform and CloudFormation."""

from __future__ import annotations

from capacity.launchers import config_text, eks_tools, launch_templates
from capacity.launchers.autoscaling.fixes.plan import OVERRIDES, Plan
from capacity.launchers.config_text import Settings
from capacity.launchers.wording import Edit, Wording


def in_cloudformation(edit: Edit, plan: Plan) -> Wording:
    policy = {f"MixedInstancesPolicy.{path}": v or None for path, v in plan.mixed_policy.items()}
    settings = plan.group | policy
    if "MaxSize" in settings:
        settings["MaxSize"] = str(settings["MaxSize"])
    group = config_text.cloudformation(
        "AWS::AutoScaling::AutoScalingGroup", settings, *_new_policy(edit, plan)
    )
    template = launch_templates.in_cloudformation(plan.template)
    return Wording(config_text.sections(template, group), "yaml")


def in_terraform(edit: Edit, plan: Plan) -> Wording:
    settings = plan.group | _terraform_policy(plan)
    group = config_text.terraform("aws_autoscaling_group", settings, *_new_policy(edit, plan))
    return Wording(config_text.sections(launch_templates.in_terraform(plan.template), group), "hcl")


def in_module(edit: Edit, plan: Plan) -> Wording:
    if edit.change.spot_price_cap is not None and plan.mixed_policy:
        return Wording(note="The maximum Spot price is spot_max_price, in mixed_instances_policy.")
    own = {key: value for key, value in (plan.template | plan.group).items() if key in _MODULE_OWN}
    if plan.mixed_policy:
        own |= {"use_mixed_instances_policy": True} | _terraform_policy(plan)
    return eks_tools.in_module(edit, own)


_MODULE_OWN = ("InstanceType", "PlacementGroup")


def _terraform_policy(plan: Plan) -> Settings:
    return {
        f"MixedInstancesPolicy.{path.replace('Overrides', 'Override')}": value or None
        for path, value in plan.mixed_policy.items()
    }


def _new_policy(edit: Edit, plan: Plan) -> list[str]:
    is_new = OVERRIDES in plan.mixed_policy and edit.pool.on_demand_strategy is None
    return ["Move the group's launch template into the policy, as its specification."] * is_new
