variable "simulation_types" {
  type    = list(string)
  default = ["m5a.8xlarge", "m5a.4xlarge"]
}
