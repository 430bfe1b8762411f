greeting: hello
password: ""
# A Deployment is made only if this is set.
replicas: null
# More objects, as they are to be applied.
extra: []
