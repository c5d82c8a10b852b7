apiVersion: v2
name: nodegap
description: Tells you why you got fewer, or different, AWS nodes than you asked for.
type: application
version: 0.2.0
appVersion: 0.2.0
