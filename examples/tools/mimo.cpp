// oamp-mimo: detects MIMO symbols from files, or simulates error rates against SNR.
#include "cli/run_tool.hpp"
#include "link/from_files.hpp"
#include "link/request.hpp"
#include "link/simulation.hpp"

namespace {

using namespace oamp::tools;
using namespace oamp::tools::mimo_tool;

void add_receiver_flags(CLI::App& app, Receiver& receiver) {
  app.add_option("--constellation", receiver.constellations,
                 "Unit-energy, Gray-labelled symbols; with files, a list has one for each stream")
      ->delimiter(',')
      ->transform(CLI::IsMember(named_constellations(), CLI::ignore_case));
  app.add_option("--detectors", receiver.detectors,
                 "One with files (automatic), or a list to simulate (automatic,ep,oamp,lmmse)")
      ->delimiter(',')
      ->default_str("")
      ->transform(CLI::IsMember(named_detectors(), CLI::ignore_case));
  app.add_option("--iterations", receiver.iterations, "Of EP, OAMP and AMP");
  app.add_option("--damping", receiver.damping, "The weight of a new message, in (0, 1]");
  app.add_flag("--trust-noise", receiver.trust_noise,
               "Keeps the noise variance even if the residual is too large for it");
  app.add_flag("--double", receiver.double_precision, "Double precision, for SNRs above 50 dB");
}

/// Returns `--channels`.
CLI::Option* add_file_flags(CLI::App& app, FileJob& job) {
  app.option_defaults()->group("From files");
  CLI::Option* channels = app.add_option("--channels", job.channels, "K x Nr x Nt: .npy or .mat");
  for (CLI::Option* required :
       {app.add_option("--received", job.received, "K x Nr"),
        app.add_option("--noise-variance", job.noise_variance, "E|n|^2 at each antenna")
            ->default_str(""),
        app.add_option("--llr", job.llr, "Writes K x Nt x bits, positive for bit 0")}) {
    channels->needs(required->needs(channels));
  }
  app.add_option("--prior-llr", job.prior_llr, "From a decoder; the output is then extrinsic")
      ->needs(channels);
  app.add_flag("--json", job.json, "The report as JSON")->needs(channels);
  add_row_names_flag(app, job.row_names);
  return channels;
}

void add_sweep_flags(CLI::App& app, Simulation& sweep, CLI::Option* channels) {
  app.option_defaults()->group("Simulation");
  for (CLI::Option* option :
       {app.add_option("--antennas", sweep.link.antennas, "Receive antennas"),
        app.add_option("--streams", sweep.link.streams, "Transmitted streams"),
        app.add_option("--correlation", sweep.link.correlation,
                       "Of neighbouring antennas, at both ends (Kronecker model)"),
        app.add_option("--power-spread", sweep.link.power_spread_db,
                       "From the strongest stream to the weakest, in dB"),
        app.add_option("--snr", sweep.snr, "At each antenna, in dB: a list, or FIRST:STEP:LAST")
            ->delimiter(','),
        app.add_option("--errors", sweep.errors, "A point stops at this many frames in error"),
        app.add_option("--max-frames", sweep.max_frames, "or at this many frames"),
        app.add_option("--seed", sweep.seed, "Of the channels, bits and noise"),
        app.add_option("-o,--output", sweep.output, "Writes OUTPUT.csv and OUTPUT.svg")}) {
    option->excludes(channels);
  }
  app.add_flag("-q,--quiet", sweep.quiet, "No progress");
  app.option_defaults()->group("Options");
}

}  // namespace

int main(int argc, char** argv) {
  Receiver receiver;
  FileJob job;
  Simulation sweep;
  CLI::App app{"Detects MIMO symbols from files, or simulates detectors on Rayleigh channels.",
               "oamp-mimo"};
  app.option_defaults()->always_capture_default();
  add_receiver_flags(app, receiver);
  CLI::Option* channels = add_file_flags(app, job);
  add_sweep_flags(app, sweep, channels);
  return run_tool(app, argc, argv, [&] {
    oamp::detail::require_count("--iterations", receiver.iterations.value_or(1));
    oamp::detail::require_fraction("--damping", receiver.damping.value_or(1));
    if (channels->count() == 0) {
      if (receiver.detectors.empty()) receiver.detectors = {"automatic", "ep", "oamp", "lmmse"};
      return simulate(sweep, receiver);
    }
    if (receiver.detectors.empty()) receiver.detectors = {"automatic"};
    return receiver.double_precision ? detect_from_files<double>(job, receiver)
                                     : detect_from_files<float>(job, receiver);
  });
}
