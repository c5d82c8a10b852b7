apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: nightly
  region: us-east-1
nodeGroups:
  - name: efa
    instanceType: p5.48xlarge
    desiredCapacity: 2
    availabilityZones: [us-east-1a]
    efaEnabled: true
    instanceMarketOptions:
      marketType: capacity-block
    capacityReservation:
      capacityReservationTarget:
        capacityReservationID: cr-0a1b2c3d4e5f60003
