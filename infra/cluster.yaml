# For Ray's own launcher on AWS, after naming your image: ray up infra/cluster.yaml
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
    node_config: {InstanceType: m6i.xlarge}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config: {InstanceType: g6.xlarge}
setup_commands: []
head_setup_commands:
  - pip install --user boto3 # For the autoscaler.
