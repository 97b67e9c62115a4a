FROM python:3.11-slim AS build
RUN python -m venv /opt/minvol
WORKDIR /source
COPY . .
RUN /opt/minvol/bin/pip install --no-cache-dir --constraint constraints.txt .
# What minvol never opens: pip, the libraries' tests, ONNX Runtime's C library and two other networks.
WORKDIR /opt/minvol/lib/python3.11/site-packages
RUN /opt/minvol/bin/pip uninstall --quiet --yes pip setuptools \
    && find matplotlib numba numpy scipy -type d -name tests -prune -exec rm -r {} + \
    && rm onnxruntime/capi/libonnxruntime.so.* \
        mne_icalabel/megnet/assets/megnet.onnx mne_icalabel/iclabel/network/assets/ICLabelNet.pt

FROM python:3.11-slim
RUN useradd --create-home --uid 10001 minvol && install -d -o minvol -g minvol -m 700 /data
COPY --from=build /opt/minvol /opt/minvol
ENV PATH=/opt/minvol/bin:$PATH \
    MINVOL_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/home/minvol/kernels
USER minvol
WORKDIR /home/minvol
# A host with the builder's kind of processor then starts without compiling.
RUN python -c "import minvol; minvol.warm_up()"
VOLUME /data
EXPOSE 8000
CMD ["minvol", "serve", "--host", "0.0.0.0"]
