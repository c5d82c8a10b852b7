"""Small configs that expand to gigabytes, and a seeded maker of more.

`python -m tests.support.expanding [SEEDS [RESERVE_STEPS]]` diagnoses each under a cap on memory,
and prints a line of JSON for each.
"""

import json
import random
import re
import resource
import sys
import time
from pathlib import Path

from capacity.core.documents import InputError
from capacity.readers import budget
from capacity.readers.assemble import assemble
from capacity.readers.load import load_bytes
from capacity.reports.diagnosis import as_json
from capacity.reports.diagnosis.result import Result
from capacity.rules import diagnose
from tests.support.cases import AT

LOCALS = f"""locals {{
  r = range(1000)
  s = join("", [for i in local.r : "{"a" * 100}"])
  m = {{ for i in local.r : "k${{i}}" => i }}
  types = [for i in local.r : "m5.${{i % 2 + 1}}2xlarge"]
}}
"""
GROUP = 'resource "aws_eks_node_group" "g" {\n cluster_name = "c"\n %s\n}\n'
EKS = 'module "e" {\n source = "terraform-aws-modules/eks/aws"\n version = "20.0.0"\n %s\n}\n'
BUCKET = """Parameters:
  N: {Type: String, %s}
Resources:
  B: {Type: 'AWS::S3::Bucket', Properties: {BucketName: %s}}
"""
CLUSTER = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n"


def terraform(body):
    return {"main.tf": LOCALS + GROUP % body}


def looped(expression):
    return terraform(f"instance_types = [for i in local.r : [for j in local.r : {expression}]][0]")


def pattern(text):
    return {"t.yaml": BUCKET % (f"AllowedPattern: '{text}'", "!Ref N")}


def nested(form, seed, times):
    for _ in range(times):
        seed = form.replace("@", seed)
    return seed


def aliases(leaf, width, depth):
    lines = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]\n" for n in range(depth))
    return f"a0: &a0 {leaf}\n" + "".join(lines)


def copies(text, count):
    return "[" + ", ".join([text] * count) + "]"


KNOWN = {
    "upper": looped("upper(local.s)"),
    "split": looped('split("", local.s)'),
    "split-on-a": looped('split("a", local.s)'),
    "replace": looped('replace(local.s, "a", local.s)'),
    "trim": looped("trim(local.s, local.s)"),
    "interpolation": looped('"${local.s}${j}"'),
    "unknown-text": looped('"${local.s}${var.none}"'),
    "formatlist": looped('formatlist("${local.s}%d", local.r)'),
    "merge": looped("merge(local.m, local.m)"),
    "equality": looped("local.m == local.m"),
    "range": looped("range(999999999)"),
    "spread": looped("concat([for k in local.r : local.r]...)"),
    "spread-merge": looped("merge([for k in local.r : local.m]...)"),
    "loops": looped("[for k in local.r : k]"),
    "dynamic": terraform(nested('dynamic "tag" {\nfor_each = local.r\ncontent {\n@\n}\n}', "", 3)),
    "count": terraform("count = 999999999"),
    "count-by-types": terraform("count = 1000\n instance_types = local.types"),
    "count-by-labels": terraform("count = 1000\n labels = local.m\n node_group_name = local.s"),
    "many-types": terraform("instance_types = flatten([for i in range(9) : local.types])"),
    "defaults-by-groups": {
        "main.tf": LOCALS
        + EKS
        % "eks_managed_node_group_defaults = { instance_types = local.types }\n"
        " eks_managed_node_groups = { for k, v in local.m : k => {} }"
    },
    "modules": {"main.tf": 'module "m" {\n source = "./"\n count = 1000\n}\n'},
    "roots": {f"{n}/main.tf": looped("upper(local.s)")["main.tf"] for n in range(30)},
    "tfvars": terraform("instance_types = var.t")
    | {"a.tfvars": "t = " + nested("[for i in range(999) : @]", "1", 3) + "\n"},
    "regex": pattern("((a{1000}){1000}){1000}"),
    "regex-count": pattern("a{999999999}"),
    "regex-plus": pattern(nested("(@)+", "a", 40)),
    "regex-verbose": pattern("(?x)((a{1 000}) {1000}) {1000}"),
    "regex-class": pattern("(([)]{1000}[(]){1000}){1000}"),
    "regex-recursion": pattern("(?R)?a"),
    "regex-backtracking": pattern("(.*.*)*(.*)*\\1\\2!"),
    "min-length": {"t.yaml": BUCKET % ("MinLength: 999999999, MaxLength: 999999999", "!Ref N")},
    "sub": {"t.yaml": BUCKET % ("Default: a", nested("!Sub ['${a}${a}${a}', {a: @}]", "x", 25))},
    "split-join": {
        "t.yaml": BUCKET % ("Default: a", nested("!Join [aaaaaaaa, !Split [a, @]]", "aa", 20))
    },
    "aliases": {"c.yaml": CLUSTER + aliases("x", 9, 9)},
    "aliased-text": {"c.yaml": CLUSTER + aliases("x" * 50_000, 9, 4)},
    "aliased-groups": {
        "c.yaml": f"{CLUSTER}t: &t {copies('m5.large', 150)}\ng: &g {{instanceTypes: *t}}\n"
        f"managedNodeGroups: {copies('*g', 300)}\n"
    },
    "aliased-jobs": {
        "j.yaml": "j: &j {apiVersion: batch/v1, kind: Job, spec: {template: {spec: {containers: "
        "[{resources: {requests: {memory: 900Gi}}}]}}}}\n"
        f"apiVersion: v1\nkind: List\nitems: {copies('*j', 1200)}\n"
    },
    "aliased-files": {f"{n}.yaml": CLUSTER + aliases("x", 8, 5) for n in range(30)},
}

# Each takes a list and gives a list that is larger, or that costs more to walk.
_GROWERS = [
    "[@, @]",
    "concat(@, @)",
    "flatten([@, @])",
    "[for x in @ : @]",
    "[for x in local.r : @]",
    "concat([for x in local.r : @]...)",
    "[join(local.s, flatten(@))]",
    'split("a", join("aa", flatten(@)))',
    '[for x in @ : "${x}${x}"]',
    'formatlist("%s${local.s}", @)',
    "distinct([@, @])",
    "values(merge([for i, x in @ : local.m]...))",
    "[@ == @, @]",
    "try(@[5], [@, @])",
    "[@, @][*]",
]
_USES = ["instance_types = %s", "subnet_ids = %s", "taint = %s", "labels = { a = %s }"]


def made(seed):
    chance = random.Random(seed)
    if seed % 4 == 3:
        text = "a"
        for _ in range(chance.randint(2, 9)):
            repeat = chance.choice(["+", "*", "{99}", "{9,}", "{999}?", "{2}+"])
            text = chance.choice(["(%s)", "(?:%s|b)", "(?=%s)", "(?>[(]%s)"]) % text + repeat
        return pattern(text)
    steps = [chance.choice(_GROWERS).replace("@", f"local.l{n}") for n in range(25)]
    chain = "".join(f"l{n + 1} = {step}\n" for n, step in enumerate(steps))
    use = chance.choice(_USES) % f"local.l{chance.randint(2, 25)}"
    group = GROUP % f"count = {chance.choice([1, 900])}\n{use}"
    return {"main.tf": f'{LOCALS}locals {{\nl0 = ["a", "m5.large"]\n{chain}}}\n{group}'}


def outcome(files):
    try:
        with budget.shared_reserve():
            loaded = [load_bytes(name, text.encode()) for name, text in files.items()]
        (snapshot,) = assemble([d for each in loaded for d in each.documents], AT)
    except InputError as error:
        return "refused" if "limit" in error.cause else f"failed: {error}"
    as_json.render(Result([diagnose(snapshot)]))
    return "not checked" if snapshot.unresolved else "checked"


def main(seeds=0, reserve=budget.RESERVE_STEPS):
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    budget.RESERVE_STEPS = reserve
    for name, files in (KNOWN | {f"seed {n}": made(n) for n in range(seeds)}).items():
        start = time.process_time()
        ended = outcome(files)
        # Unlike getrusage, this does not start from the size of the parent process.
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024
        seconds = round(time.process_time() - start, 2)
        line = {"name": name, "outcome": ended, "seconds": seconds, "peak_mib": peak}
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
