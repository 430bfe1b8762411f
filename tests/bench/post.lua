-- wrk posts the file named by its first argument, and prints one line of JSON at the end.
function init(args)
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  wrk.body = assert(io.open(args[1])):read("*a")
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"answers": %d, "errors": %d, "microseconds": %d, "p99": %d}',
    summary.requests, errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    summary.duration, latency:percentile(99)))
end
