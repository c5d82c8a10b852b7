AWSTemplateFormatVersion: "2010-09-09"
Parameters:
  ClusterName:
    Type: String
    Default: study
    AllowedPattern: "^[A-Za-z][A-Za-z0-9_-]{0,63}$"
Resources:
  ImageMirror:
    Type: AWS::ECR::PullThroughCacheRule
    Properties:
      EcrRepositoryPrefix: !Sub mirror-${ClusterName}
      UpstreamRegistryUrl: quay.io
  Checkpoints:
    Type: AWS::S3::Bucket
    Properties:
      BucketName: !Sub checkpoints-${ClusterName}-${AWS::AccountId}
