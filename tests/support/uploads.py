"""A Terraform folder whose fault shows only when its local module is found, and zips."""

import io
import zipfile

from django.core.files.uploadedfile import SimpleUploadedFile

WITH_MODULE = {
    "infra/main.tf": 'module "n" {\n source = "./nodes"\n types = ["m5.8xlarge", "m5.large"]\n}\n',
    "infra/nodes/main.tf": 'variable "types" {\n default = ["m5.large"]\n}\n'
    'resource "aws_eks_node_group" "g" {\n cluster_name = "c"\n instance_types = var.types\n}\n',
    "infra/README.md": "# Infra\n",
    "infra/empty.txt": "",
    "infra/.terraform/modules/broken.tf": "module {{{",
}


def zipped(files, name="infra.zip"):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return SimpleUploadedFile(name, packed.getvalue())
