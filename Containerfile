# `./dev image` makes the same image with no daemon.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package kubectl-picchu --package picchu-webhook \
    && image/assemble target/release /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/local/bin
CMD ["picchu-webhook"]
