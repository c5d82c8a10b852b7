import pytest

from tests.support.config_files import loud, read_files

RULE = "derived-name-invalid"
NAMES = """
Parameters:
  Name: {Type: String, %s}
Resources:
  Cache:
    Type: AWS::ECR::PullThroughCacheRule
    Properties:
      EcrRepositoryPrefix: !Sub quay-${Name}
"""
GROUP = """
Parameters:
  Size: {Type: String, Default: big}
Mappings:
  Sizes:
    big: {Types: "r7i.16xlarge,r7i.8xlarge"}
    small: {Types: m5.large}
Conditions:
  Big: !Equals [!Ref Size, big]
Resources:
  Group: {Type: AWS::EC2::PlacementGroup, Properties: {Strategy: cluster}}
  Template:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        Placement: !If [Big, {GroupName: !Ref Group}, !Ref "AWS::NoValue"]
  Nodes:
    Type: AWS::EKS::Nodegroup
    Properties:
      LaunchTemplate: {Id: !Ref Template}
      InstanceTypes: !Split [",", !FindInMap [Sizes, !Ref Size, Types]]
"""


@pytest.mark.parametrize(
    ("parameter", "severities"),
    [
        ("AllowedPattern: '^[a-z0-9][a-z0-9-]{0,24}$'", []),
        ("AllowedPattern: '^[a-z0-9][a-z0-9-]{0,25}$'", ["warning"]),
        ("AllowedPattern: '[a-z]+', MaxLength: 25", []),
        ("AllowedPattern: '[a-zA-Z]{1,9}'", ["warning"]),
        ("AllowedPattern: 'prod-[0-9]+'", ["warning"]),
        ("AllowedPattern: '('", []),
        ("MaxLength: 40", ["warning"]),
        ("AllowedValues: [dev, Prod]", ["warning"]),
        ("AllowedValues: [dev, prod]", []),
        ("Default: genomics", []),
        ("Default: '<CLUSTER>'", []),
        ("Default: a-name-of-twenty-six-chars", ["error"]),
    ],
)
def test_derived_names(parameter, severities):
    assert loud({"stack.yaml": NAMES % parameter}) == [(s, RULE) for s in severities]


def test_a_node_group_through_parameters_mappings_and_conditions():
    (pool,) = read_files({"stack.yaml": GROUP}).pools
    assert pool.instance_types == ["r7i.16xlarge", "r7i.8xlarge"]
    assert pool.launches[0].placement_group.strategy == "cluster"
    assert pool.locate("types").line == 6


def test_a_parameter_file_replaces_the_default():
    given = '[{"ParameterKey": "Size", "ParameterValue": "small"}]'
    (pool,) = read_files({"stack.yaml": GROUP, "parameters.json": given}).pools
    assert (pool.instance_types, pool.launches[0].placement_group) == (["m5.large"], None)
