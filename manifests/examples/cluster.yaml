# A member of the us fleet, reached through a context of the caller's kubeconfig.
apiVersion: picchu.medium.engineering/v1alpha1
kind: Cluster
metadata:
  name: us-east
  labels:
    picchu.medium.engineering/fleet: us
spec:
  enabled: true
  context: us-east
  ingresses:
    public: {dnsName: us-east.example.org, defaultDomains: [example.org]}
    private: {dnsName: us-east.internal.example.org, defaultDomains: [internal.example.org]}
