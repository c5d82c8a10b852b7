#!/usr/bin/env bash
# Downloads, into the folder given, the schemas that tests/validators needs and no registry has.
set -euo pipefail
mkdir -p "$1" && cd "$1"

schema() { # folder, repository, commit, path
  curl --fail --silent --show-error --location --create-dirs \
    --output "upstream/$1/$(basename "$4")" "https://raw.githubusercontent.com/$2/$3/$4"
}
schema eks-module terraform-aws-modules/terraform-aws-eks \
  bef29c4d9523523e57fe898643fde2895106b339 variables.tf
schema eksctl eksctl-io/eksctl \
  99984adb6164ece593c0728523b7f497ea61d60e pkg/apis/eksctl.io/v1alpha5/assets/schema.json
for name in karpenter.k8s.aws_ec2nodeclasses karpenter.sh_nodepools; do
  schema crds aws/karpenter-provider-aws \
    1d927085dd81a9df9301e613f371dac5b4d16bfe "pkg/apis/crds/$name.yaml"
done
schema crds kubernetes-sigs/kueue ff69552e79ad21652c36caa97038382e55625cf7 \
  config/components/crd/bases/kueue.x-k8s.io_clusterqueues.yaml
