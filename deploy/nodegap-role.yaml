AWSTemplateFormatVersion: "2010-09-09"
Description: A read-only role that nodegap assumes to poll this account.

Parameters:
  TrustedPrincipalArn:
    Type: String
    Description: The IAM role or user that nodegap runs as.
    AllowedPattern: "arn:aws[a-z-]*:iam::[0-9]{12}:.+"
  ExternalId:
    Type: String
    Description: The value that you give to nodegap as --external-id.
    MinLength: 2
    MaxLength: 1224
    AllowedPattern: '[\w+=,.@:/-]+'
  RoleName:
    Type: String
    Default: nodegap-read

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName:
        Ref: RoleName
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              AWS:
                Ref: TrustedPrincipalArn
            Condition:
              StringEquals:
                sts:ExternalId:
                  Ref: ExternalId
          # EKS Pod Identity passes its session tags on to every role that a pod assumes.
          - Effect: Allow
            Action: sts:TagSession
            Principal:
              AWS:
                Ref: TrustedPrincipalArn
      Policies:
        - PolicyName: nodegap-read
          # The output of `nodegap iam-policy`.
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: NodegapRead
                Effect: Allow
                Action:
                  - autoscaling:DescribeAutoScalingGroups
                  - autoscaling:DescribeLaunchConfigurations
                  - autoscaling:DescribeScalingActivities
                  - autoscaling:DescribeScheduledActions
                  - batch:DescribeComputeEnvironments
                  - batch:DescribeJobQueues
                  - batch:DescribeJobs
                  - batch:ListJobs
                  - cloudtrail:LookupEvents
                  - ec2:DescribeAvailabilityZones
                  - ec2:DescribeCapacityBlockOfferings
                  - ec2:DescribeCapacityReservations
                  - ec2:DescribeFleetHistory
                  - ec2:DescribeFleets
                  - ec2:DescribeImages
                  - ec2:DescribeInstanceTypeOfferings
                  - ec2:DescribeInstanceTypes
                  - ec2:DescribeInstances
                  - ec2:DescribeLaunchTemplateVersions
                  - ec2:DescribePlacementGroups
                  - ec2:DescribeRegions
                  - ec2:DescribeSpotFleetRequestHistory
                  - ec2:DescribeSpotFleetRequests
                  - ec2:DescribeSubnets
                  - ec2:GetCapacityReservationUsage
                  - ec2:GetGroupsForCapacityReservation
                  - ec2:GetSpotPlacementScores
                  - ecs:DescribeClusters
                  - eks:DescribeCluster
                  - eks:DescribeNodegroup
                  - eks:ListAccessEntries
                  - eks:ListClusters
                  - eks:ListNodegroups
                  - iam:ListInstanceProfiles
                  - organizations:ListAccounts
                  - pcs:GetComputeNodeGroup
                  - pcs:ListClusters
                  - pcs:ListComputeNodeGroups
                  - pricing:GetProducts
                  - sagemaker:DescribeCluster
                  - sagemaker:DescribeClusterEvent
                  - sagemaker:ListClusterEvents
                  - sagemaker:ListClusterNodes
                  - sagemaker:ListClusters
                  - sagemaker:ListTrainingPlans
                  - servicequotas:ListServiceQuotas
                  - sts:GetCallerIdentity
                Resource: "*"

Outputs:
  RoleArn:
    Description: The value for --role-arn.
    Value:
      Fn::GetAtt: [Role, Arn]
