# For Ray's own launcher on AWS: ray up infra/cluster.yaml
# First name your image, and make the instance profiles. Both need the bucket. The head's also
# needs EC2, and iam:PassRole for the workers' role.
cluster_name: noisyor
max_workers: 8
provider:
  type: aws
  region: us-east-1
auth:
  ssh_user: ubuntu
docker:
  image: noisyor:cuda
  container_name: noisyor
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      IamInstanceProfile: {Name: noisyor-head}
      # Ray's own default has a driver for CUDA 11.2, which is too old for JAX.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
      BlockDeviceMappings: &disks
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: g6.xlarge
      IamInstanceProfile: {Name: noisyor-worker}
      ImageId: *image
      BlockDeviceMappings: *disks
# The image has all that is needed. Left out, these would install another Ray.
setup_commands: []
head_setup_commands: []
