! Procedures that only their modules tell apart.
module recorder
  use iso_c_binding
  interface
    integer(c_int) function stackreel_kind(name, unit) bind(c)
      import
      character(c_char) :: name(*), unit(*)
    end function
    subroutine stackreel_event(kind, amount, skip) bind(c)
      import
      integer(c_int), value :: kind, skip
      integer(c_int64_t), value :: amount
    end subroutine
  end interface
end module

module parser
  use recorder
contains
  subroutine run()
    call stackreel_event(stackreel_kind("step" // c_null_char, "count" // c_null_char), 1_8, 0)
  end subroutine
end module

module writer
  use recorder
contains
  subroutine run()
    call stackreel_event(stackreel_kind("step" // c_null_char, "count" // c_null_char), 2_8, 0)
  end subroutine
end module

program modules
  use parser, only: parse => run
  use writer, only: put => run
  call parse()
  call put()
end program
